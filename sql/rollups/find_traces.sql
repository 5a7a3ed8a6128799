-- The buckets that show a row which meets the condition. Each `witness` is as much of a row as a
-- bucket tells: its series and, if the condition asks, its first or last instant and an extreme.
INSERT INTO pg_temp.archiver_traces
SELECT ROW({series})::text, archiver_span.first, archiver_span.last
FROM {table} AS archiver_bucket
JOIN unnest({firsts}, {lasts}) AS archiver_span (first, last) ON archiver_span.first = {start}
WHERE EXISTS (
    SELECT FROM ({witnesses}) AS {alias} WHERE (
{condition}
    ))
