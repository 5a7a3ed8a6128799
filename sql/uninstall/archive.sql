
DECLARE
    home oid := to_regnamespace({namespace});
    own_role oid := to_regrole(quote_ident({role}));
    revokes text[] := ARRAY({granted});
    statement text;
BEGIN
    {guard};
    DROP SCHEMA {schema} CASCADE;
    -- Each of the rest stays if something still needs it, or if we may not remove it.
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('DROP TYPE %s', name) FROM unnest({types}::text[]) AS name
        UNION ALL
        SELECT format('DROP SCHEMA %I', nspname) FROM pg_namespace
        WHERE nspowner = own_role AND oid > home AND oid IN (
            SELECT typnamespace FROM pg_type WHERE oid::regtype::text = ANY ({types}::text[]))
        UNION ALL
        SELECT unnest(revokes)
        UNION ALL
        SELECT format('REVOKE CONNECT ON DATABASE %1$I FROM %2$I; DROP ROLE %2$I',
                      current_database(), rolname)
        FROM pg_roles WHERE rolname = {link_role}
        UNION ALL
        -- What `init` granted for making types, unless another primary still has a schema here.
        SELECT format('REVOKE CREATE ON %s FROM %I', object, {role})
        FROM (SELECT 'SCHEMA public', nspowner, nspacl FROM pg_namespace WHERE nspname = 'public'
              UNION ALL
              SELECT format('DATABASE %I', datname), datdba, datacl FROM pg_database
              WHERE datname = current_database()) AS granted (object, owner, list),
             aclexplode(list) AS acl
        WHERE acl.grantee = own_role AND owner <> own_role AND acl.privilege_type = 'CREATE'
          AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname ~ '^archiver_[0-9a-f]+$')
    ) LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege OR invalid_schema_name THEN
        END;
    END LOOP;
END
