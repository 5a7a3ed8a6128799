-- A backup or a WAL receiver replays nothing, and can never take the primary's place.
SELECT DISTINCT client_addr::text
FROM pg_stat_replication r
WHERE replay_lsn IS NOT NULL
  AND NOT EXISTS (SELECT FROM pg_replication_slots s
                  WHERE s.active_pid = r.pid AND s.slot_type = 'logical')
