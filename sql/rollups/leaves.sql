-- The local tables under each partition of a parent. Unlike pg_partition_tree, it locks none.
WITH RECURSIVE tree (top, oid) AS (
    SELECT inhrelid, inhrelid FROM pg_inherits WHERE inhparent = {parent}::regclass
    UNION ALL
    SELECT top, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid
)
SELECT pg_get_expr(top.relpartbound, 0) AS bound, top.oid AS top, n.nspname AS schema, c.relname AS name,
       c.relkind = 'r' AS is_local
FROM tree JOIN pg_class top ON top.oid = tree.top JOIN pg_class c ON c.oid = tree.oid
JOIN pg_namespace n ON n.oid = c.relnamespace
ORDER BY c.oid
