-- What our role needs for a table, and `init` does not grant.
WITH family AS (
    SELECT c.* FROM pg_class c
    WHERE c.oid = {table}::oid OR c.oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = {table}::oid)
), referenced AS (
    SELECT c.* FROM pg_class c
    WHERE c.oid IN (SELECT confrelid FROM pg_constraint WHERE conrelid IN (SELECT oid FROM family))
), views AS (  -- those that `partition` replaces
    SELECT DISTINCT v.relowner, v.relnamespace
    FROM family f
    JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_class'::regclass, f.oid)
    JOIN pg_rewrite r ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
    JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v'
    WHERE f.oid = {table}::oid AND f.relkind = 'r'
), replaced AS (
    SELECT relowner, relnamespace FROM family UNION TABLE views
)
SELECT (SELECT min(rolname::text) FROM pg_roles
        WHERE rolsuper AND oid IN (SELECT relowner FROM replaced UNION SELECT relowner FROM referenced))
           AS superuser,
       ARRAY(SELECT format('GRANT CREATE ON SCHEMA %s TO %s;', relnamespace::regnamespace, relowner::regrole)
             FROM replaced WHERE NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
             UNION
             SELECT format('GRANT %I TO %I;', rolname, {role}::text)
             FROM views JOIN pg_roles r ON r.oid = relowner
             WHERE NOT rolsuper AND rolname <> {role} AND relowner NOT IN (SELECT relowner FROM family)
             UNION
             SELECT format('ALTER ROLE %I BYPASSRLS;', {role}::text)
             FROM (TABLE family UNION ALL TABLE referenced) AS t WHERE relrowsecurity AND relforcerowsecurity
             ORDER BY 1) AS grants
