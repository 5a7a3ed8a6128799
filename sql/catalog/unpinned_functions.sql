-- The schemas of the application's functions that a table uses and that set no search_path. With
-- `unused_too`, a function counts before any table uses it, which is how it begins on an archive.
SELECT DISTINCT p.pronamespace AS schema
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE p.oid >= 16384  -- not built in
  AND l.lanname NOT IN ('c', 'internal')
  AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
  AND NOT EXISTS (SELECT FROM unnest(p.proconfig) AS setting WHERE setting ^@ 'search_path=')
  AND ({unused_too} OR EXISTS (
      SELECT FROM pg_depend d
      WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid
        AND d.classid IN ('pg_class'::regclass, 'pg_constraint'::regclass,
                          'pg_attrdef'::regclass, 'pg_statistic_ext'::regclass)))
