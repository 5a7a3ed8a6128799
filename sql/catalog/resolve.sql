-- A configured name, looked up on the search path that the role would normally have.
SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind AS kind,
       CASE WHEN p.partstrat = 'r' AND p.partnatts = 1 THEN nullif(p.partattrs[0], 0) END AS key_number,
       (SELECT reset_val FROM pg_catalog.pg_settings WHERE name = 'TimeZone') AS server_zone
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_partitioned_table p ON p.partrelid = c.oid
WHERE {is_it}
