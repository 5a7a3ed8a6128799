-- A foreign key that is valid on a partition is valid on its proven copy. PostgreSQL can only be
-- told so by a scan, which would block both tables or let the copy refuse the application's deletes.
DROP PROCEDURE IF EXISTS archiver.carry_validity;
CREATE PROCEDURE archiver.carry_validity(source regclass, copy regclass)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
BEGIN
    IF (SELECT count(*) FROM pg_class
        WHERE oid IN (source, copy) AND pg_has_role(session_user, relowner, 'USAGE')) <> 2
       OR NOT EXISTS (SELECT FROM pg_class WHERE oid = copy AND relname ~ '^new_'
                                             AND relnamespace = 'archiver'::regnamespace)
    THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s is not our copy of %s', copy, source);
    END IF;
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
$body$;
REVOKE ALL ON PROCEDURE archiver.carry_validity FROM PUBLIC;
GRANT EXECUTE ON PROCEDURE archiver.carry_validity TO {role}
