-- A table's indexes with a function, an operator or a type that is not built in. postgres_fdw sends
-- no condition that they could serve.
SELECT DISTINCT relname::text
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
JOIN pg_depend d ON (d.classid, d.objid) = ('pg_class'::regclass, indexrelid)
WHERE indrelid = {table}::oid AND d.deptype = 'n' AND d.refobjid >= 16384
  AND d.refclassid <> 'pg_class'::regclass
