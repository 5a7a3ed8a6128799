BEGIN
    EXECUTE replace({statement}, {mark}, (SELECT quote_literal(value) FROM pg_temp.archiver_secret));
EXCEPTION WHEN OTHERS THEN
    -- Raised afresh, because the original error's context quotes the statement.
    RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM;
END
