-- Statements that have a foreign table of an archive open, and wait for postgres_fdw.
-- One of those in `cancelled` counts for as long as it runs, whatever it waits for.
SELECT a.pid, a.usename AS role, a.pid || '@' || a.query_start AS statement,
       array_agg(DISTINCT f.ftrelid::regclass::text) AS tables
FROM pg_stat_activity a
JOIN pg_locks l ON l.pid = a.pid AND l.granted AND l.database = a.datid
JOIN pg_foreign_table f ON f.ftrelid = l.relation
JOIN pg_foreign_server s ON s.oid = f.ftserver
WHERE a.datname = current_database() AND a.state = 'active'
  AND s.srvtype = 'archiver' AND s.srvversion = {archive}
  AND (a.wait_event_type = 'Extension' OR a.wait_event = 'AppendReady'
       OR a.pid || '@' || a.query_start = ANY ({cancelled}::text[]))
GROUP BY a.pid, a.usename, a.query_start
ORDER BY a.pid
