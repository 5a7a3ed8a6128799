-- A foreign key that is valid on a partition is valid on its proven copy. PostgreSQL can only be
-- told so by a scan, which would block both tables or let the copy refuse the application's deletes.
CREATE PROCEDURE {name}(source regclass, copy regclass)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
BEGIN
    {require_own_copy}
    WITH RECURSIVE carried AS (
        SELECT new.oid FROM pg_constraint old JOIN pg_constraint new USING (conname, contype)
        WHERE (old.conrelid, new.conrelid) = (source, copy) AND contype = 'f' AND old.convalidated
          AND new.conparentid = 0
          AND pg_get_constraintdef(new.oid) = pg_get_constraintdef(old.oid) || ' NOT VALID'
        UNION ALL  -- one for each partition of the referenced table
        SELECT part.oid FROM pg_constraint part JOIN carried ON part.conparentid = carried.oid
    )
    UPDATE pg_constraint SET convalidated = true WHERE oid IN (TABLE carried);
END
$body$
