-- The other transactions that hold one of the relations. Their age is hidden without pg_monitor.
SELECT DISTINCT l.virtualtransaction AS transaction,
       coalesce(extract(epoch FROM statement_timestamp() - a.xact_start), 0)::float8 AS age
FROM pg_locks l
LEFT JOIN pg_stat_activity a USING (pid)
WHERE l.granted
  AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND l.relation IN (SELECT to_regclass(name) FROM unnest({relations}::text[]) AS name)
  AND l.mode <> 'SIReadLock'
  AND l.pid IS DISTINCT FROM pg_backend_pid()
  AND a.backend_type IS DISTINCT FROM 'autovacuum worker'
