-- Gives a new foreign table the statistics of the partition that it is a copy of. ANALYZE would
-- fetch every row of a columnar one, and before PostgreSQL 18 nothing else sets statistics.
DROP PROCEDURE IF EXISTS archiver.carry_statistics;
CREATE PROCEDURE archiver.carry_statistics(source regclass, copy regclass, rows bigint, pages bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
BEGIN
    IF (SELECT count(*) FROM pg_class
        WHERE oid IN (source, copy) AND pg_has_role(session_user, relowner, 'USAGE')) <> 2
       OR NOT EXISTS (SELECT FROM pg_class WHERE oid = copy AND relkind = 'f' AND relname ~ '^new_'
                                             AND relnamespace = 'archiver'::regnamespace)
    THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s is not our copy of %s', copy, source);
    END IF;
    UPDATE pg_class SET reltuples = rows, relpages = pages WHERE oid = copy;
    EXECUTE format(
        'INSERT INTO pg_statistic SELECT new.attrelid, new.attnum, %s'
        ' FROM pg_attribute old JOIN pg_attribute new USING (attname, atttypid, attcollation)'
        ' JOIN pg_statistic ON (starelid, staattnum) = (old.attrelid, old.attnum)'
        ' WHERE (old.attrelid, new.attrelid) = ($1, $2) AND NOT stainherit',
        (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
         WHERE attrelid = 'pg_statistic'::regclass AND attnum > 2))
    USING source, copy;
END
$body$;
REVOKE ALL ON PROCEDURE archiver.carry_statistics FROM PUBLIC;
GRANT EXECUTE ON PROCEDURE archiver.carry_statistics TO {role}
