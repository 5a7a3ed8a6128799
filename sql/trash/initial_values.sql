-- What ADD COLUMN gave the rows of its day, for the columns where that is known.
SELECT ids.name, value #>> ARRAY[]::text[] AS value
FROM archiver.column_ids({parent}::regclass) AS ids
LEFT JOIN archiver.columns c ON (c.parent, c.id) = ({parent}::regclass, ids.id),
LATERAL (SELECT CASE WHEN is_new THEN archiver.initial_value({parent}::regclass, ids.name, false)
                     ELSE c.initial END) AS initial (value)
WHERE ids.name IS NOT NULL AND value IS NOT NULL
