-- The name of every index that a table or one of its partitions has, or had while it was hot.
SELECT relname::text FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = {parent}::regclass
   OR indrelid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = {parent}::regclass)
UNION
SELECT jsonb_path_query(document, 'lax $.indexes[*].name') #>> ARRAY[]::text[]
FROM (SELECT parent, keys FROM archiver.moved_keys
      UNION ALL SELECT parent, home -> 'definition' FROM archiver.clustered
      UNION ALL SELECT parent, home -> 'definition' FROM archiver.copies) AS saved (parent, document)
WHERE parent = {parent}::regclass
