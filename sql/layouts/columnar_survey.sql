-- From a sample: buckets that give the typical row a batch of a good size, the largest batch, and
-- which of some columns have NULLs.
WITH sample AS MATERIALIZED (
    SELECT {series} {time} AS archiver_time, {width} AS archiver_width,
           ARRAY[{nulls}]::text[] AS archiver_nulls
    FROM {sample}
), typical AS (
    -- A sampled row has n - 1 sampled companions in its series.
    SELECT sum(n * (n - 1)) / sum(n) / {fraction} + 1 AS rows, sum(bytes) / sum(n) AS width
    FROM (SELECT count(*) AS n, sum(archiver_width) AS bytes
          FROM sample GROUP BY {series} ()) AS each_series
), buckets AS (
    SELECT least({max_buckets}, round(greatest(rows / {batch_rows}, rows * width / {batch_bytes})))
           ::integer AS n
    FROM typical WHERE rows IS NOT NULL
), edges AS MATERIALIZED (
    SELECT ARRAY(SELECT DISTINCT unnest(quantiles) ORDER BY 1) AS archiver_edges
    FROM (SELECT percentile_disc(ARRAY(SELECT i::float8 / n FROM buckets, generate_series(1, n - 1) i))
                     WITHIN GROUP (ORDER BY archiver_time) AS quantiles
          FROM sample) AS found
)
SELECT (SELECT archiver_edges::text[] FROM edges) AS edges,
       coalesce(max(bytes) / {fraction}, 0) AS heaviest,
       ARRAY(SELECT DISTINCT unnest(archiver_nulls)
             FROM (SELECT DISTINCT archiver_nulls FROM sample) AS kinds) AS with_nulls
FROM (SELECT sum(archiver_width) AS bytes FROM sample, edges
      GROUP BY {series} width_bucket(archiver_time, archiver_edges)) AS each_batch
