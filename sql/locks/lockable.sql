-- LOCK refuses foreign tables, and tables that we may only refer to; the statement that needs one
-- locks it instead.
SELECT wanted.name
FROM unnest({relations}::text[]) WITH ORDINALITY AS wanted (name, position)
JOIN pg_class c ON c.oid = to_regclass(wanted.name)
WHERE c.relkind <> 'f' AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE')
ORDER BY wanted.position
