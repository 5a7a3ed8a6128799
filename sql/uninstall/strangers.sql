-- What is not ours, but would go if our schema and our foreign servers were dropped with CASCADE.
WITH RECURSIVE home AS (SELECT oid FROM pg_namespace WHERE nspname = {namespace}),
ours (class, oid) AS (
    SELECT 'pg_namespace'::regclass::oid, oid FROM home
    UNION
    SELECT 'pg_foreign_server'::regclass, oid FROM pg_foreign_server
    WHERE srvtype = 'archiver' AND {namespace} = 'archiver'
    UNION
    SELECT d.classid, d.objid
    FROM ours JOIN pg_depend d ON (d.refclassid, d.refobjid) = (ours.class, ours.oid)
    WHERE d.deptype <> 'n'  -- a part of something
       OR d.refclassid = 'pg_namespace'::regclass AND d.classid <> 'pg_extension'::regclass
       OR d.classid IN ('pg_user_mapping'::regclass, 'pg_event_trigger'::regclass)
       OR d.classid = 'pg_trigger'::regclass
          AND EXISTS (SELECT FROM pg_trigger WHERE oid = d.objid AND tgname LIKE 'archiver\_%')
       OR d.classid = 'pg_constraint'::regclass
          AND EXISTS (SELECT FROM pg_constraint WHERE oid = d.objid AND conname LIKE 'archiver\_%')
)
SELECT coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
                 WHERE d.classid = 'pg_rewrite'::regclass AND oid = d.objid AND rulename = '_RETURN'),
                pg_describe_object(d.classid, d.objid, d.objsubid)) AS name
FROM ours JOIN pg_depend d ON (d.refclassid, d.refobjid) = (ours.class, ours.oid)
WHERE (d.classid, d.objid) NOT IN (TABLE ours)
  AND NOT (d.classid = 'pg_class'::regclass  -- what is leaving takes its partitions along
           AND ARRAY(SELECT d.objid::regclass UNION SELECT inhparent FROM pg_inherits WHERE inhrelid = d.objid)
               && {leaving}::text[]::regclass[])
UNION
-- Someone else's table in our schema, or one of ours that has outlived its parent.
SELECT pg_describe_object('pg_class'::regclass, c.oid, 0)
FROM home JOIN pg_class c ON c.relnamespace = home.oid
WHERE c.relkind IN ('r', 'p', 'm') AND c.relname !~ '^(new|empty)_'
  AND (c.relname ~ '^(old|trash)_'
       OR c.relowner <> (SELECT relowner FROM pg_class
                         WHERE relnamespace = home.oid AND relname = 'installation'))
  AND coalesce(pg_partition_root(c.oid), c.oid::regclass) <> ALL ({leaving}::text[]::regclass[])
