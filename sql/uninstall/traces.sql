-- What we have put on the application's tables, and the statement that takes each off.
SELECT n.nspname AS schema, c.relname AS name, array_agg(statement) AS statements
FROM (
    SELECT tgrelid, format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
    FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
    WHERE p.pronamespace = 'archiver'::regnamespace AND tgparentid = 0 AND tgname LIKE 'archiver\_%'
    UNION ALL
    SELECT conrelid, format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
    FROM pg_constraint k
    WHERE coninhcount = 0 AND conname LIKE 'archiver\_%' AND (conname = 'archiver_bounds' OR EXISTS (
        SELECT FROM pg_depend JOIN pg_proc p ON (refclassid, refobjid) = ('pg_proc'::regclass, p.oid)
        WHERE (classid, objid) = (k.tableoid, k.oid) AND p.pronamespace = 'archiver'::regnamespace))
    UNION ALL
    SELECT indrelid, format('DROP INDEX %s', indexrelid::regclass)
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE relname LIKE 'archiver\_building\_%'
    UNION ALL
    -- The BRIN of a clustered partition stays, unmarked, if no btree does its job.
    SELECT i.indrelid, format(
        CASE WHEN EXISTS (SELECT FROM pg_index other JOIN pg_class x ON x.oid = other.indexrelid
                          WHERE other.indrelid = i.indrelid AND other.indisvalid
                            AND x.relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
                            AND other.indkey[0] = ANY (i.indkey))
             THEN 'DROP INDEX %s' ELSE 'COMMENT ON INDEX %s IS NULL' END, i.indexrelid::regclass)
    FROM pg_index i
    JOIN pg_description d ON (d.objoid, d.classoid) = (i.indexrelid, 'pg_class'::regclass)
    WHERE d.description = {clustered_mark}
) AS traces (relation, statement)
JOIN pg_class c ON c.oid = relation
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname <> 'archiver'
GROUP BY 1, 2
