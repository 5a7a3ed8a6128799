SELECT n.nspname AS schema, c.relname AS name, pg_get_expr(c.relpartbound, 0) AS bound
FROM pg_inherits i
JOIN pg_class c ON c.oid = i.inhrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE i.inhparent = {parent}::regclass
ORDER BY c.relname
