-- ANALYZE leaves the statistics of a table in which it finds no row, and those quote its old rows.
-- Before PostgreSQL 18, not even its owner can remove them.
CREATE PROCEDURE {name}(relation regclass)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class
                   WHERE oid = relation AND pg_has_role(session_user, relowner, 'USAGE')) THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s is not our table', relation);
    END IF;
    DELETE FROM pg_statistic
    WHERE starelid = relation OR starelid IN (SELECT indexrelid FROM pg_index WHERE indrelid = relation);
    DELETE FROM pg_statistic_ext_data
    WHERE stxoid IN (SELECT oid FROM pg_statistic_ext WHERE stxrelid = relation);
END
$body$
