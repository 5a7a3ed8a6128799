IF EXISTS ({in_use}) OR EXISTS (
{strangers}) THEN
        RAISE EXCEPTION 'schema % is still in use', {namespace}
            USING DETAIL = 'Run archiver uninstall again to see by what.';
    END IF
