-- For each table, its notes by hour, and a stamp that changes with whatever could write to it
-- unnoted: another table in its place, TRUNCATE, a rewrite, or a trigger that was once disabled.
SELECT wanted.name, c.oid, triggers.state IS NOT NULL AS has_triggers,
       concat_ws(' ', c.oid, c.relfilenode, triggers.state) AS stamp,
       (SELECT coalesce(jsonb_object_agg(hour, n), jsonb_build_object())
        FROM (SELECT hour, count(*) AS n FROM {schema}.touched WHERE relation = c.oid GROUP BY hour) AS t) AS notes
FROM unnest({names}::text[]) AS wanted (name)
JOIN pg_class c ON c.oid = to_regclass(wanted.name),
LATERAL (SELECT string_agg(concat_ws(' ', oid, xmin, tgenabled), ' ' ORDER BY tgname)
         FROM pg_trigger WHERE tgrelid = c.oid AND tgname LIKE 'archiver\_touch\_%') AS triggers (state)
