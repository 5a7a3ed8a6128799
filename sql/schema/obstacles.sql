-- Everything about a table, and its parent if it has one, that could stand in the way of
-- replacing it. Which kinds do depends on the replacement.
WITH it AS (SELECT * FROM pg_class WHERE oid = {table}::regclass),
family AS (SELECT * FROM pg_class WHERE oid IN ({table}::regclass, {parent}::regclass))
SELECT 'INCOMING_KEY' AS kind, conname::text AS name FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND confrelid IN (SELECT oid FROM family)
UNION ALL
SELECT 'OUTGOING_KEY', conname FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND conrelid IN (SELECT oid FROM family)
UNION ALL
SELECT 'PARENT_FOREIGN_KEY', conname FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND conrelid = {parent}::regclass
UNION ALL
SELECT 'UNUSUAL_FOREIGN_KEY', conname FROM pg_constraint k  -- PostgreSQL 18 has these columns
WHERE contype = 'f' AND conrelid IN (SELECT oid FROM family)
  AND 'true' IN (to_jsonb(k) ->> 'conperiod', (to_jsonb(k) ->> 'conenforced' = 'false')::text)
UNION ALL
SELECT DISTINCT 'NEEDS_KEY', replace(pg_describe_object(d.classid, d.objid, 0), 'rule _RETURN on ', '')
FROM pg_constraint k JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_constraint'::regclass, k.oid)
WHERE k.conrelid = {table}::regclass AND k.contype = 'p' AND d.deptype = 'n'
UNION ALL
SELECT 'PARENT_KEY', indexrelid::regclass::text FROM pg_index
WHERE indrelid = {parent}::regclass AND (indisunique OR indisexclusion)
UNION ALL
SELECT trigger.kind, tgname
FROM pg_trigger,
     LATERAL (VALUES ('CONSTRAINT_TRIGGER', tgconstraint <> 0),
                     ('TRANSITION_TRIGGER', num_nonnulls(tgoldtable, tgnewtable) > 0),
                     ('ROW_TRANSITION_TRIGGER',
                      num_nonnulls(tgoldtable, tgnewtable) > 0 AND tgtype & 1 = 1),
                     ('CHANGE_TRIGGER', tgtype & 1 = 1 AND tgtype & 24 <> 0)) AS trigger (kind, applies)
WHERE applies AND tgrelid IN (SELECT oid FROM family)
  AND NOT tgisinternal AND tgparentid = 0 AND tgname !~ '^archiver_(log|key|touch)_'
UNION ALL
SELECT DISTINCT CASE WHEN reader.relkind = 'v' AND reader.relpersistence <> 't' AND target.oid = it.oid
                     THEN 'VIEW' ELSE 'DEPENDENT' END,
       coalesce(pg_describe_object('pg_class'::regclass, reader.oid, 0),
                pg_describe_object(d.classid, d.objid, d.objsubid))
FROM it
JOIN pg_type t ON t.oid = it.reltype,
LATERAL (VALUES ('pg_class'::regclass, it.oid), ('pg_type', t.oid), ('pg_type', t.typarray))
    AS target (class, oid)
JOIN pg_depend d ON (d.refclassid, d.refobjid) = (target.class, target.oid)
LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.rulename = '_RETURN'
LEFT JOIN pg_class reader ON reader.oid = r.ev_class
WHERE d.deptype = 'n' AND d.classid <> 'pg_constraint'::regclass
  AND NOT EXISTS (  -- what is part of the table goes with it
      SELECT FROM pg_depend own
      WHERE (own.classid, own.objid) = (d.classid, d.objid) AND own.deptype IN ('a', 'i')
        AND own.refclassid = 'pg_class'::regclass AND own.refobjid = it.oid)
  AND (d.classid, d.objid) <> ('pg_class'::regclass, it.oid)
UNION ALL
SELECT 'ATTACHMENT', 'rule ' || rulename FROM pg_rewrite WHERE ev_class = {table}::regclass
UNION ALL
SELECT 'ATTACHMENT', 'statistics object ' || stxname FROM pg_statistic_ext
WHERE stxrelid = {table}::regclass AND stxnamespace::regnamespace::text <> 'archiver'
UNION ALL
SELECT 'OWN_SEQUENCE', s.oid::regclass::text FROM pg_depend d
JOIN pg_class s ON d.classid = 'pg_class'::regclass AND s.oid = d.objid AND s.relkind = 'S'
WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = {table}::regclass
UNION ALL
SELECT 'INHERITANCE', inhparent::regclass::text FROM pg_inherits
WHERE inhrelid = {table}::regclass AND inhparent IS DISTINCT FROM {parent}::regclass
UNION ALL
SELECT 'INHERITANCE', inhrelid::regclass::text FROM pg_inherits, it
WHERE inhparent = it.oid AND it.relkind = 'r'
UNION ALL
SELECT 'OWN_ROW_SECURITY', oid::regclass::text FROM it
WHERE relrowsecurity OR relforcerowsecurity OR EXISTS (SELECT FROM pg_policy WHERE polrelid = it.oid)
UNION ALL
SELECT 'HIDDEN_ROWS', oid::regclass::text FROM family
WHERE relforcerowsecurity AND relrowsecurity
  AND NOT (SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user)
UNION ALL
SELECT DISTINCT 'NOT_OWNER', relowner::regrole::text FROM family
WHERE NOT pg_has_role(relowner, 'USAGE')
   -- Giving a new table to its owner takes the right to SET ROLE, which 16 made a separate one.
   OR NOT pg_has_role(relowner, CASE WHEN current_setting('server_version_num')::integer < 160000
                                     THEN 'MEMBER' ELSE 'SET' END)
UNION ALL
SELECT 'OWNER_CANNOT_CREATE', format('%s TO %s', relnamespace::regnamespace, relowner::regrole) FROM it
WHERE NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
  AND NOT current_setting('is_superuser')::boolean
UNION ALL
SELECT 'VIRTUAL_COLUMN', attname FROM pg_attribute
WHERE attrelid = {table}::regclass AND attgenerated = 'v'
UNION ALL
SELECT 'RESERVED_NAME', attname FROM pg_attribute
WHERE attrelid = {table}::regclass AND attname LIKE 'archiver\_%'
UNION ALL
SELECT 'PUBLISHES_ALL', pubname FROM pg_publication WHERE puballtables
UNION ALL
SELECT CASE WHEN r.prrelid = {table}::regclass THEN 'PUBLISHES_IT' ELSE 'PUBLISHES_PARENT' END, pubname
FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
WHERE r.prrelid IN (SELECT oid FROM family)
UNION ALL
SELECT DISTINCT 'PUBLISHES_PARENT', pubname
FROM pg_publication_namespace s JOIN pg_publication p ON p.oid = s.pnpubid
WHERE s.pnnspid IN (SELECT relnamespace FROM family)
UNION ALL
SELECT DISTINCT 'SUBSCRIBED', srrelid::regclass::text FROM pg_subscription_rel
WHERE srrelid IN (SELECT oid FROM family)
