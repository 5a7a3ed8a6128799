-- The link's transactions that hold a snapshot, the oldest first. Any role may see these columns.
SELECT a.pid, l.virtualxid AS transaction
FROM pg_stat_activity a
JOIN pg_locks l ON l.pid = a.pid AND l.virtualxid = l.virtualtransaction
WHERE a.usename = {role} AND a.datname = current_database() AND a.backend_xmin IS NOT NULL
ORDER BY age(a.backend_xmin) DESC
