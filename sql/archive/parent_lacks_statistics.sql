-- Whether a parent has never been analyzed, or has doubled since. Only partitions with pages are
-- sampled for it, which a columnar one has not. Before PostgreSQL 16, sampling a foreign partition
-- would fetch all of its rows.
SELECT coalesce(
           sum(estimate.rows) >= greatest(2 * min(parent.reltuples), {min_rows})
           AND (current_setting('server_version_num')::integer >= 160000
                OR bool_and(c.relkind <> 'f')), false)
FROM pg_class parent
CROSS JOIN archiver.leaves({parent})
JOIN pg_class c ON c.oid = leaf,
LATERAL (SELECT CASE WHEN c.reltuples > 0 THEN c.reltuples::bigint
                     ELSE pg_stat_get_live_tuples(c.oid) END) AS estimate (rows)
WHERE parent.oid = {parent}::regclass AND (c.relkind = 'r' OR c.relpages > 0) AND estimate.rows > 0
