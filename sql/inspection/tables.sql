-- The application's tables, largest first, each with the plain tables that hold its rows.
-- Measuring a table takes a lock on it, so one that is locked is taken at its last known size.
WITH RECURSIVE locked AS MATERIALIZED (
    SELECT relation FROM pg_locks
    WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
), tree AS (
    SELECT c.oid AS root, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
      AND n.nspname !~ '^(pg_|information_schema$|archiver$|archiver_[0-9a-f]+$)'
      AND ({only}::oid[] = '{{}}' AND c.relname !~ ({leftover} || '[0-9]*$')
               AND c.oid <> ALL ({rollups}::oid[])
           OR c.oid = ANY ({only}::oid[]))
    UNION ALL
    SELECT root, inhrelid FROM tree
    JOIN pg_class above ON above.oid = tree.oid AND above.relkind = 'p'
    JOIN pg_inherits ON inhparent = tree.oid
), sized AS MATERIALIZED (
    SELECT root, c.oid, c.relkind, c.relname, c.relnamespace, c.reltuples,
           CASE WHEN c.oid IN (TABLE locked) THEN greatest(c.relpages, 0) * block
                ELSE coalesce(pg_relation_size(c.oid), 0) END / block AS pages,
           CASE WHEN c.oid IN (TABLE locked) THEN greatest(c.relpages, 0) * block
                ELSE coalesce(pg_total_relation_size(c.oid), 0) END AS bytes
    FROM tree JOIN pg_class c USING (oid), CAST(current_setting('block_size') AS bigint) AS block
), largest AS (
    SELECT root, sum(bytes) AS bytes FROM sized GROUP BY root
    HAVING sum(pages) * current_setting('block_size')::bigint >= {least}
    ORDER BY 2 DESC, 1 LIMIT {limit}
)
SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind AS kind,
       CASE WHEN p.partstrat = 'r' AND p.partnatts = 1 THEN nullif(p.partattrs[0], 0) END AS key_number,
       (SELECT reset_val FROM pg_settings WHERE name = 'TimeZone') AS server_zone,
       ARRAY(SELECT json_build_object(
                 'name', json_build_object('schema', own.nspname, 'name', s.relname),
                 'oid', s.oid::bigint, 'pages', s.pages, 'bytes', s.bytes,
                 'rows', greatest(s.reltuples::bigint, pg_stat_get_live_tuples(s.oid)),
                 'updates', pg_stat_get_tuples_updated(s.oid),
                 'readable', has_table_privilege(s.oid, 'SELECT') AND has_schema_privilege(own.oid, 'USAGE'))
             FROM sized s JOIN pg_namespace own ON own.oid = s.relnamespace
             WHERE s.root = c.oid AND s.relkind = 'r' ORDER BY s.oid) AS leaves
FROM largest
JOIN pg_class c ON c.oid = largest.root
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_partitioned_table p ON p.partrelid = c.oid
ORDER BY largest.bytes DESC, c.oid
