-- The archive's part in the foreign keys of archived rows.
--
-- postgres_fdw gives a transaction one snapshot here, taken when it first uses the link. One that
-- deletes a referenced row later would overlook the late rows committed in between, and orphan them.
-- So writers record the keys that they refer to, and the deleter asks whether there is a record that
-- it cannot see. An exclusion constraint can tell, since it looks past the snapshot.

-- The requests, each with the hashes of some keys:
--   refer          record that this transaction has written rows with them
--   require sight  raise 40001 if one has a record that this transaction cannot see
--   begin cascade, end cascade    in between, `keep_references` lets a reference change
CREATE OR REPLACE FUNCTION {schema}.apply_reference_request() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, {schema}, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    writer bigint := pg_current_xact_id()::text;
    hashes int8range[] := ARRAY(SELECT DISTINCT int8range(k / 2, k / 2, '[]') FROM unnest(new.keys) AS k);
    one int8range;
BEGIN
    CASE new.request
    WHEN 'refer' THEN
        INSERT INTO referrers SELECT unnest(hashes), int8range(writer, writer, '[]') ON CONFLICT DO NOTHING;
    WHEN 'require sight' THEN
        BEGIN
            FOREACH one IN ARRAY hashes LOOP
                DELETE FROM referrers WHERE key && one;
                INSERT INTO referrers VALUES (one, '(,)');
            END LOOP;
            RAISE no_data_found;  -- only to roll that back
        EXCEPTION
            WHEN no_data_found THEN
            WHEN exclusion_violation THEN
                RAISE serialization_failure USING
                    MESSAGE = 'could not serialize access: an archived row has come to refer to this key'
                              ' since the transaction first used the archive',
                    HINT = 'The transaction might succeed if retried.';
        END;
    WHEN 'begin cascade', 'end cascade' THEN
        PERFORM set_config('archiver.cascading', (new.request = 'begin cascade')::text, true);
    END CASE;
    RETURN new;
END
$$;
REVOKE ALL ON FUNCTION {schema}.apply_reference_request() FROM PUBLIC;
CREATE OR REPLACE TRIGGER archiver_apply INSTEAD OF INSERT ON {schema}.reference_requests
FOR EACH ROW EXECUTE FUNCTION {schema}.apply_reference_request();
-- Only our role and the link's may enter the schema.
GRANT INSERT ON {schema}.reference_requests TO PUBLIC;

-- Forget the records that every open snapshot can see.
CREATE OR REPLACE PROCEDURE {schema}.prune_referrers()
LANGUAGE sql SET search_path = pg_catalog, {schema}, pg_temp AS $$
    DELETE FROM referrers
    WHERE age(xmin) > (SELECT max(age(backend_xmin)) FROM pg_stat_activity WHERE datname = current_database())
$$;
REVOKE ALL ON PROCEDURE {schema}.prune_referrers FROM PUBLIC;

-- The primary cannot check an UPDATE of a columnar table: a row trigger there would make every one
-- fail. So a row may keep its reference or lose it, and gets another only by ON UPDATE CASCADE.
CREATE OR REPLACE FUNCTION {schema}.keep_references() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before jsonb := to_jsonb(old);
    after jsonb := to_jsonb(new);
    changed text;
BEGIN
    SELECT name INTO changed
    FROM jsonb_to_recordset(TG_ARGV[0]::jsonb) AS keys (name text, columns text[], match_full boolean),
         unnest(columns) AS stored
    GROUP BY name, match_full
    HAVING bool_or(before -> stored <> after -> stored)
       AND count(after ->> stored) >= CASE WHEN match_full THEN 1 ELSE count(*) END;
    IF FOUND AND current_setting('archiver.cascading', true) IS DISTINCT FROM 'true' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('a row of a columnar partition cannot change its foreign key "%s"', changed),
            HINT = 'Delete the row and insert it again, or use layout = "rows".';
    END IF;
    RETURN new;
END
$$;

-- Give a columnar table that trigger, if it has foreign keys.
CREATE OR REPLACE PROCEDURE {schema}.guard_references(tag text)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp AS $$
DECLARE
    keys jsonb := (SELECT referring FROM contents WHERE name = tag AND layout = 'columnar');
BEGIN
    IF keys IS NOT NULL THEN
        EXECUTE format('CREATE OR REPLACE TRIGGER archiver_keep_references INSTEAD OF UPDATE ON %1$I.%2$I'
                       ' FOR EACH ROW EXECUTE FUNCTION %1$I.keep_references(%3$L)', {namespace}, tag, keys);
    END IF;
END
$$;
REVOKE ALL ON PROCEDURE {schema}.guard_references FROM PUBLIC
