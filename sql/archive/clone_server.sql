-- The password is copied within the server, and an error does not quote the statement.
DECLARE
    model pg_foreign_server := (SELECT s FROM pg_foreign_server s WHERE srvname = {model});
BEGIN
    IF NOT EXISTS (SELECT FROM pg_foreign_server WHERE srvname = {server}) THEN
        EXECUTE format(
            'CREATE SERVER %I TYPE %L VERSION %L FOREIGN DATA WRAPPER postgres_fdw OPTIONS (%s)',
            {server}, model.srvtype, model.srvversion,
            (SELECT string_agg(format('%I %L', option_name, option_value), ', ')
             FROM pg_options_to_table(model.srvoptions)));
        EXECUTE format(
            'CREATE USER MAPPING FOR PUBLIC SERVER %I OPTIONS (%s)', {server},
            (SELECT string_agg(format('%I %L', option_name, option_value), ', ')
             FROM pg_user_mappings, pg_options_to_table(umoptions)
             WHERE srvid = model.oid AND umuser = 0));
        EXECUTE format('ALTER SERVER %I OWNER TO %s', {server}, model.srvowner::regrole);
    END IF;
EXCEPTION WHEN OTHERS THEN
    RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM;
END
