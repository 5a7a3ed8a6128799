SELECT application_name AS name, state IS NULL AS hidden,
       -- pg_receivewal and Barman replay nothing, and flush only when a segment is full.
       coalesce(replay_lsn, greatest(write_lsn, flush_lsn)) - '0/0' AS position
FROM pg_stat_replication r
WHERE state IS DISTINCT FROM 'backup'
  AND application_name <> 'pg_basebackup'
  AND NOT EXISTS (SELECT FROM pg_replication_slots s
                  WHERE s.active_pid = r.pid AND s.slot_type = 'logical')
