-- What ANALYZE found in some columns, for the first of several relations that it found rows in.
WITH found AS (
    SELECT wanted.position, array_position({columns}::text[], s.attname::text) AS number,
           s.attname::text, c.reltuples::float8, s.null_frac, s.avg_width,
           CASE WHEN s.n_distinct < 0 THEN -s.n_distinct * c.reltuples ELSE s.n_distinct END AS kinds
    FROM unnest({relations}::text[]) WITH ORDINALITY AS wanted (name, position)
    JOIN pg_class c ON c.oid = to_regclass(wanted.name)
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_stats s ON (s.schemaname, s.tablename) = (n.nspname, c.relname)
    WHERE c.reltuples > 0 AND s.inherited = (c.relkind = 'p') AND s.attname = ANY ({columns}::text[])
)
SELECT attname, reltuples, kinds, null_frac, avg_width FROM found
WHERE position = (SELECT min(position) FROM found)
ORDER BY number
