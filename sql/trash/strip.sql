-- Reduce a detached table, and its own partitions, to bare rows in our schema. Nothing of it may
-- then hold up a migration or a delete elsewhere, and only its owner can read it.
DECLARE
    part record;
    statement text;
BEGIN
    FOR part IN
        SELECT relid, {name} || coalesce('_' || nullif(row_number() OVER (ORDER BY level) - 1, 0), '')
                      AS name
        FROM (SELECT relid, level FROM pg_partition_tree({table}::regclass)
              UNION SELECT {table}::regclass, 0) AS tree
        ORDER BY level
    LOOP
        FOREACH statement IN ARRAY ARRAY(
            SELECT format('DROP TRIGGER %I ON %s', tgname, part.relid) FROM pg_trigger
            WHERE tgrelid = part.relid AND NOT tgisinternal
            UNION ALL
            SELECT format('DROP POLICY %I ON %s', polname, part.relid) FROM pg_policy
            WHERE polrelid = part.relid
            UNION ALL
            SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', part.relid, conname)
            FROM pg_constraint WHERE conrelid = part.relid AND contype <> 'n' AND conparentid = 0
            UNION ALL
            SELECT format('DROP INDEX IF EXISTS %s', indexrelid::regclass) FROM pg_index
            WHERE indrelid = part.relid
            UNION ALL
            SELECT format('ALTER TABLE %s ALTER %I DROP %s', part.relid, attname,
                          CASE attgenerated WHEN 's' THEN 'EXPRESSION' ELSE 'DEFAULT' END)
            FROM pg_attribute WHERE attrelid = part.relid AND atthasdef AND attgenerated <> 'v'
            UNION ALL
            SELECT format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY', part.relid)
            FROM pg_class WHERE oid = part.relid AND relrowsecurity
        ) LOOP
            EXECUTE statement;
        END LOOP;
        EXECUTE format('ALTER TABLE %s RENAME TO %I', part.relid, part.name);
        EXECUTE format('ALTER TABLE %s SET SCHEMA archiver', part.relid);
    END LOOP;
END
