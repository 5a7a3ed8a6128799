-- Gives a new foreign table the statistics of the partition that it is a copy of. ANALYZE would
-- fetch every row of a columnar one, and before PostgreSQL 18 nothing else sets statistics.
CREATE PROCEDURE {name}(source regclass, copy regclass, rows bigint, pages bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
BEGIN
    {require_own_copy}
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
$body$
