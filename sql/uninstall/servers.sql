
DECLARE
    statement text;
BEGIN
    {guard};
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('DROP FOREIGN TABLE %s CASCADE', oid::regclass) FROM pg_class
        WHERE relnamespace = 'archiver'::regnamespace AND relkind = 'f'
          AND pg_has_role(relowner, 'USAGE')
        UNION ALL
        SELECT format('DROP SERVER %I CASCADE', srvname) FROM pg_foreign_server
        WHERE srvtype = 'archiver'
    ) LOOP
        EXECUTE statement;
    END LOOP;
END
