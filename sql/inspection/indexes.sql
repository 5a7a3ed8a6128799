-- Each index of a table, with those of its partitions counted in: their size and their scans.
SELECT top.relname AS name, sum(pg_relation_size(i.indexrelid))::bigint AS bytes,
       sum(pg_stat_get_numscans(i.indexrelid))::bigint AS scans
FROM pg_index i
JOIN pg_class top ON top.oid = coalesce(pg_partition_root(i.indexrelid), i.indexrelid)
WHERE i.indrelid = ANY ({leaves}::oid[])
GROUP BY top.relname
