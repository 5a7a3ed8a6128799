-- The search_path on which the application's checks are evaluated. It runs as our own role, since
-- that is the one whose trust counts.
CREATE OR REPLACE FUNCTION {schema}.function_path() RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp {text_settings} AS $$
BEGIN
    RETURN ({function_path});
END
$$;
GRANT EXECUTE ON FUNCTION {schema}.function_path TO PUBLIC
