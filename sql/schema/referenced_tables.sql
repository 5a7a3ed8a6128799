-- The tables that the foreign keys of some tables, or of their partitions, refer to.
SELECT DISTINCT confrelid FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0
  AND coalesce(pg_partition_root(conrelid), conrelid) = ANY ({tables}::oid[])
