DELETE FROM {table} AS archiver_bucket
USING unnest({firsts}, {lasts}) AS span (first, last), pg_temp.archiver_traces AS trace
WHERE span.first = {start} AND trace.series = ROW({series})::text
  AND trace.first <= span.last AND span.first <= trace.last
