-- The foreign keys from a table, be they its own or its parent's. For a key to a partitioned
-- table, PostgreSQL adds a constraint for each partition of that; those follow from the key.
SELECT k.conname AS name,
       regexp_replace(pg_get_constraintdef(k.oid), ' NOT VALID$', '') AS text,
       k.convalidated AS valid,
       obj_description(k.oid, 'pg_constraint') AS comment,
       n.nspname AS to_schema, c.relname AS to_name,
       (SELECT bool_and(has_column_privilege(c.oid, referenced, 'REFERENCES'))
        FROM unnest(k.confkey) AS referenced) AND has_schema_privilege(n.oid, 'USAGE') AS permitted
FROM pg_constraint k
JOIN pg_class c ON c.oid = k.confrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE k.conrelid = {table}::regclass AND k.contype = 'f'
  AND NOT EXISTS (SELECT FROM pg_constraint above
                  WHERE above.oid = k.conparentid AND above.conrelid = k.conrelid)
ORDER BY k.conname
