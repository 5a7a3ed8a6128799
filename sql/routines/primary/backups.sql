-- The database's owner may read the journal, so that their pg_dump works.
DO $$
DECLARE
    relation regclass;
BEGIN
    FOR relation IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'archiver'::regnamespace AND relkind IN ('r', 'S')
          AND pg_has_role(relowner, 'USAGE') AND relname !~ '^(log$|(new|old|empty|trash|rollup)_)'
    LOOP
        EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', relation);
    END LOOP;
    IF has_schema_privilege('archiver', 'USAGE WITH GRANT OPTION') THEN
        GRANT USAGE ON SCHEMA archiver TO pg_database_owner;
    END IF;
END
$$;

-- The log holds rows of the tables that are being copied. It is open to the database's owner
-- until one of those is a table that the owner may not read in full.
CREATE OR REPLACE PROCEDURE archiver.share_log(may_open boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_open boolean := has_table_privilege('pg_database_owner', 'archiver.log', 'SELECT');
BEGIN
    IF EXISTS (
        SELECT FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid, pg_database d
        WHERE d.datname = current_database() AND t.tgname LIKE 'archiver\_log\_%'
          AND (NOT has_table_privilege(d.datdba, c.oid, 'SELECT')
               OR c.relrowsecurity
                  AND (c.relforcerowsecurity OR NOT pg_has_role(d.datdba, c.relowner, 'USAGE'))))
    THEN
        IF is_open THEN
            REVOKE SELECT ON archiver.log FROM pg_database_owner;
        END IF;
    ELSIF may_open AND NOT is_open THEN
        GRANT SELECT ON archiver.log TO pg_database_owner;
    END IF;
END
$$;
REVOKE ALL ON PROCEDURE archiver.share_log FROM PUBLIC;
CALL archiver.share_log(may_open => true)
