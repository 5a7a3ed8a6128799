-- The SQL that the database's own views and routines hold, where it has a given word.
SELECT pg_describe_object('pg_proc'::regclass, p.oid, 0) AS place, text
FROM pg_proc p, coalesce(pg_get_function_sqlbody(p.oid), prosrc) AS text
WHERE p.oid >= 16384 AND p.pronamespace IS DISTINCT FROM to_regnamespace('archiver') AND text ~* {word}
UNION ALL
SELECT DISTINCT pg_describe_object('pg_class'::regclass, ev_class, 0), text
FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid),
     pg_get_ruledef(r.oid) AS text
WHERE (d.refclassid, d.refobjid) = ('pg_class'::regclass, {table}::regclass) AND text ~* {word}
