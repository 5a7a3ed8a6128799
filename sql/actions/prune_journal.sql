DELETE FROM archiver.runs WHERE id <= (SELECT max(id) FROM archiver.runs) - {runs_kept};
CALL archiver.prune_rollups();
DELETE FROM archiver.erasures WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = parent);
DELETE FROM archiver.unpartitioned
WHERE (schema, name) NOT IN (SELECT schemaname::text, tablename::text FROM pg_tables);
DELETE FROM archiver.frozen WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = partition)
