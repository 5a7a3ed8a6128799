-- The rows of one bucket. unnest would produce each value of a batch before any filter is applied;
-- a subscript is evaluated only for the rows that pass. array_cat decompresses an array once for
-- the batch. ORDER BY sorts nothing: it keeps the planner from doing that again for each row, and
-- unlike OFFSET 0 it lets a condition on the series through.
SELECT {columns}
FROM (SELECT {unnested}, {arrays}, generate_series(1, archiver_rows) AS archiver_i
      FROM (SELECT archiver_rows, archiver_first, archiver_step, {others}, {decompressed}
            FROM {table} WHERE {in_bucket} ORDER BY archiver_bucket) AS b) AS t
WHERE {within}
