-- Those of some tables, and of their partitions, that have a foreign key of their own.
SELECT DISTINCT nspname AS schema, relname AS name, has_schema_privilege(n.oid, 'USAGE') AS is_readable
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE contype = 'f' AND conparentid = 0
  AND coalesce(pg_partition_root(conrelid), conrelid) = ANY ({tables}::oid[])
