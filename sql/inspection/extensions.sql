-- The statements that give an archive the extensions behind a table's types, checks and keys.
WITH RECURSIVE used (class, oid) AS (
    SELECT 'pg_class'::regclass::oid, {table}::oid
    UNION SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = {table}::oid AND indisunique
    UNION SELECT 'pg_constraint'::regclass, oid FROM pg_constraint WHERE conrelid = {table}::oid AND contype = 'c'
    UNION
    SELECT next.* FROM used, LATERAL (
        SELECT refclassid, refobjid FROM pg_depend WHERE (classid, objid) = (used.class, used.oid)
        UNION ALL  -- the fields of a composite type belong to its relation
        SELECT 'pg_class'::regclass, typrelid FROM pg_type t
        WHERE used.class = 'pg_type'::regclass AND t.oid = used.oid AND typrelid <> 0) AS next
)
SELECT statement
FROM used JOIN pg_extension e ON used.class = 'pg_extension'::regclass AND e.oid = used.oid
JOIN pg_namespace n ON n.oid = extnamespace,
LATERAL (VALUES (1, format('CREATE SCHEMA IF NOT EXISTS %I;', nspname)),
                (2, format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %I CASCADE;', extname, nspname)))
    AS steps (step, statement)
WHERE extname <> 'plpgsql' AND (step = 2 OR nspname NOT IN ('public', 'pg_catalog'))
ORDER BY e.oid, step
