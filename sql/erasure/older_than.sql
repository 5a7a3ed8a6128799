-- Something that could still see rows that were deleted before a transaction began. A transaction
-- in another database counts too, since it holds back the snapshot of VACUUM FULL itself.
SELECT 'process ' || pid FROM pg_stat_activity
WHERE backend_type IS DISTINCT FROM 'autovacuum worker' AND pid <> pg_backend_pid()
  AND (age(backend_xid) > age({xid}::xid)
       OR age(backend_xmin) > age({xid}::xid) AND coalesce(datname = current_database(), true))
UNION ALL
SELECT 'replication slot ' || slot_name FROM pg_replication_slots WHERE age(xmin) > age({xid}::xid)
UNION ALL
SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts WHERE age(transaction) > age({xid}::xid)
LIMIT 1
