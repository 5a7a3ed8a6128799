-- Noting a late write, for the rollups.

-- A trigger calls it in its WHEN clause, which unlike a trigger function is handed the time column
-- whatever that is called by then. It answers false, so no event is queued for the row.
CREATE OR REPLACE FUNCTION {schema}.touch(relation oid, seconds float8) RETURNS boolean
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF abs(seconds) < 1e12 THEN
        INSERT INTO {schema}.touched VALUES (relation, floor(seconds / 3600), pg_current_xact_id())
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN false;
END
$$;
GRANT EXECUTE ON FUNCTION {schema}.touch TO PUBLIC;

-- The function of such a trigger, since every trigger must name one.
CREATE OR REPLACE FUNCTION {schema}.never_called() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

-- Delete the notes of tables that are gone, or no longer watched.
CREATE OR REPLACE PROCEDURE {schema}.prune_touched()
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM {schema}.touched
    WHERE relation NOT IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'archiver_touch_new')
$$;
REVOKE ALL ON ROUTINE {schema}.never_called, {schema}.prune_touched FROM PUBLIC
