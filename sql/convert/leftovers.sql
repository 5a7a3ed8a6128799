SELECT n.nspname AS schema, c.relname AS name, coalesce(pg_total_relation_size(c.oid), 0) AS bytes
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'r' AND (n.nspname, c.relname) IN (
    SELECT {schema}::name, unnest({names}::name[])
    UNION SELECT schema::name, name::name FROM archiver.unpartitioned WHERE parent = {parent}::regclass)
ORDER BY 1, 2
