-- A parent's rollups. `relation` is NULL for one whose table has been dropped.
SELECT r.id, json_build_object('minutes', r.minutes) AS width, r.given_name, r.zone, r.fields,
       (SELECT json_build_object('schema', nspname, 'name', relname)
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = r.relation) AS relation
FROM archiver.rollups r WHERE r.parent = {parent}::regclass ORDER BY r.minutes
