-- A table's partitions, from the catalog alone. One with a foreign part counts as foreign.
SELECT n.nspname AS schema, c.relname AS name, c.reltuples::bigint AS rows,
       CASE WHEN EXISTS (SELECT FROM pg_inherits part JOIN pg_foreign_table ON ftrelid = part.inhrelid
                         WHERE part.inhparent = c.oid) THEN 'f' ELSE c.relkind END AS kind,
       pg_get_expr(c.relpartbound, 0) AS bound, i.inhdetachpending AS detaching,
       obj_description(c.oid, 'pg_class') IS NOT DISTINCT FROM {catch_all_mark} AS is_catch_all
FROM pg_inherits i
JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE i.inhparent = {parent}::oid
