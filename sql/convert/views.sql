-- The views that read a table; the newest first, as those may read the older ones too.
SELECT n.nspname AS schema, v.relname AS name, pg_get_userbyid(v.relowner) AS owner,
       rtrim(pg_get_viewdef(v.oid), ';') AS query, coalesce(v.reloptions, ARRAY[]::text[]) AS options,
       pg_has_role(v.relowner, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE')
           AND has_schema_privilege(n.oid, 'USAGE') AS permitted,
       strpos(pg_get_viewdef(v.oid), 'ONLY ' || {table}::regclass) > 0 AS reads_only
FROM pg_class v JOIN pg_namespace n ON n.oid = v.relnamespace
WHERE v.relkind = 'v' AND v.relpersistence <> 't' AND v.oid IN (
    SELECT ev_class FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
    WHERE (d.refclassid, d.refobjid) = ('pg_class'::regclass, {table}::regclass) AND rulename = '_RETURN')
ORDER BY v.oid DESC
