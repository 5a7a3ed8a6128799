-- The sequences that belong to a table's columns.
SELECT n.nspname AS schema, c.relname AS name, a.attname AS column, a.attidentity AS identity,
       format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', s.seqincrement, s.seqmin,
              s.seqmax, s.seqstart, s.seqcache, CASE WHEN s.seqcycle THEN 'CYCLE' END) AS options
FROM pg_depend d
JOIN pg_sequence s ON d.classid = 'pg_class'::regclass AND s.seqrelid = d.objid
JOIN pg_class c ON c.oid = s.seqrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = {table}::regclass
