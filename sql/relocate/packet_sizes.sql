SELECT sum(archiver_n)::bigint AS rows, count(*) AS packets, max(archiver_n) AS largest
FROM (SELECT 0 AS archiver_bucket, count(*) AS archiver_n FROM {rows} GROUP BY {key}) AS packets
