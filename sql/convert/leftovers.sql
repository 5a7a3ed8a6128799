SELECT c.relname AS name, coalesce(pg_total_relation_size(c.oid), 0) AS bytes
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = {schema} AND c.relname = ANY ({names}::name[]) AND c.relkind = 'r'
ORDER BY 1
