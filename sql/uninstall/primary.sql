
DECLARE
    -- `init` makes the schema first, so an extension that is older was there before us.
    made_extension boolean := (SELECT oid > 'archiver'::regnamespace::oid FROM pg_extension
                               WHERE extname = 'postgres_fdw');
    revokes text[] := ARRAY({granted});
    statement text;
BEGIN
    {guard};
    DROP SCHEMA archiver CASCADE;
    FOREACH statement IN ARRAY revokes LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN insufficient_privilege THEN
        END;
    END LOOP;
    BEGIN
        IF made_extension THEN
            DROP EXTENSION postgres_fdw;
        END IF;
    EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN
    END;
    IF EXISTS (SELECT FROM pg_foreign_data_wrapper w, aclexplode(fdwacl) AS acl
               WHERE fdwname = 'postgres_fdw' AND pg_has_role(fdwowner, 'USAGE')
                 AND acl.grantee = to_regrole(quote_ident({role})) AND acl.grantee <> fdwowner
                 AND NOT EXISTS (SELECT FROM pg_foreign_server
                                 WHERE srvfdw = w.oid AND srvowner = acl.grantee)) THEN
        EXECUTE format('REVOKE USAGE ON FOREIGN DATA WRAPPER postgres_fdw FROM %I', {role});
    END IF;
END
