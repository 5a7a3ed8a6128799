-- A table's partitions, from the catalog alone.
SELECT n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.reltuples::bigint AS rows,
       pg_get_expr(c.relpartbound, 0) AS bound, i.inhdetachpending AS detaching,
       obj_description(c.oid, 'pg_class') IS NOT DISTINCT FROM {catch_all_mark} AS is_catch_all
FROM pg_inherits i
JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE i.inhparent = {parent}::oid
