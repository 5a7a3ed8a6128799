-- What an interrupted build of ours has left.
SELECT c.oid::regclass::text FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
WHERE i.indrelid = {table}::regclass AND c.relname LIKE 'archiver\_building\_%'
