-- Signs that ALTER COLUMN ... TYPE has not changed a column's values since they were taken. That
-- statement gives the column a new catalog row and, if values change, each partition a new file.
SELECT format('column %s/%s/%s', attrelid, attnum, xmin) AS witness, attname AS vouches_for
FROM pg_attribute WHERE attrelid = {parent}::regclass AND attnum > 0
UNION ALL
SELECT format('file %s/%s', c.oid, c.relfilenode), NULL
FROM pg_partition_tree({parent}::regclass) JOIN pg_class c ON c.oid = relid
WHERE c.relkind = 'r'
