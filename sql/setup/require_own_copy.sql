-- The caller must own both tables, and the copy must be one that is not attached yet.
    IF (SELECT count(*) FROM pg_class
        WHERE oid IN (source, copy) AND pg_has_role(session_user, relowner, 'USAGE')) <> 2
       OR NOT EXISTS (SELECT FROM pg_class WHERE oid = copy AND relkind = {kind} AND relname ~ '^new_'
                                             AND relnamespace = 'archiver'::regnamespace)
    THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s is not our copy of %s', copy, source);
    END IF;
