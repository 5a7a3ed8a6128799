SELECT pg_encoding_to_char(d.encoding) AS encoding,
       (SELECT reset_val FROM pg_settings WHERE name = 'lc_monetary') AS monetary,
       current_setting('fsync')::boolean AS fsync,
       current_setting('server_version_num')::integer / 10000 AS major,
       -- From 16 on, COPY extends files with fallocate, and btrfs does not compress such extents.
       current_setting('server_version_num')::integer < 160000
           OR current_setting('file_extend_method', true) IS NOT DISTINCT FROM 'write_zeros'
           AS copy_compresses,
       pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS next_xid,
       oldest.datname AS oldest_database, age(oldest.datfrozenxid) AS xid_age
FROM pg_database d,
     (SELECT * FROM pg_database ORDER BY age(datfrozenxid) DESC LIMIT 1) AS oldest
WHERE d.datname = current_database()
