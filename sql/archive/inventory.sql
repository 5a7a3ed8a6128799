SELECT t.name, t.layout, t.parent, t.bound, t.was_live,
       to_regclass(format('%I.%I', {namespace}, t.name)) IS NOT NULL AS exists,
       coalesce(parts.bytes, 0) AS bytes, coalesce(w.writes, 0) AS writes,
       coalesce(w.net_rows, 0) AS net_rows, w.last_write,
       coalesce(parts.loose_rows, 0) AS loose_rows, coalesce(parts.unanalyzed, false) AS unanalyzed,
       coalesce(parts.tables, ARRAY[]::text[]) AS tables
FROM {schema}.contents t
LEFT JOIN (SELECT tag, count(*) AS writes, sum(sign) AS net_rows, max(at) AS last_write
           FROM {schema}.writes GROUP BY tag) w ON w.tag = t.name,
LATERAL (
    SELECT array_agg(c.relname::text) AS tables,
           sum(pg_total_relation_size(c.oid))::bigint AS bytes,
           sum(pg_stat_get_live_tuples(c.oid)) FILTER (WHERE suffix = '_late')::bigint AS loose_rows,
           bool_or(suffix <> '_late' AND c.reltuples <> 0 AND NOT EXISTS (
               SELECT FROM pg_stats
               WHERE schemaname = {namespace} AND tablename = c.relname OFFSET 0)) AS unanalyzed
    FROM unnest(ARRAY['', '_batches', '_late']) AS suffix
    JOIN pg_class c ON c.oid = to_regclass(format('%I.%I', {namespace}, t.name || suffix))
    WHERE c.relkind = 'r') AS parts
