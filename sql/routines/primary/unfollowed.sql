-- Without the event trigger, nothing of ours runs in a migration. A constraint that archived rows
-- break would then make the planner skip them, and a filter on a converted column would see its old
-- values. So each foreign table asks, as it is used, whether it has missed such a migration.

-- Raises if it has. It is declared IMMUTABLE so that the planner calls it when it reads the table's
-- statistics objects, which it does for every statement, and again after every migration.
CREATE OR REPLACE FUNCTION archiver.is_followed(archived_name text, writing boolean) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    archived archiver.copies;
    version text;
    state jsonb;
BEGIN
    IF current_setting('archiver.following', true) = 'on'
       OR EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'archiver_follow' AND evtenabled IN ('O', 'A')) THEN
        RETURN true;
    END IF;
    SELECT * INTO archived FROM archiver.copies WHERE name = archived_name AND stored IS NOT NULL;
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    -- The session keeps the parent's hash for as long as its rows in the catalog stay the same.
    version := md5(concat(
        archived.parent::oid, ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = archived.parent AND attnum > 0),
        ARRAY(SELECT xmin FROM pg_constraint WHERE conrelid = archived.parent),
        ARRAY(SELECT xmin FROM pg_attrdef WHERE adrelid = archived.parent), ARRAY(SELECT xmin FROM pg_enum)));
    IF NOT coalesce(starts_with(current_setting('archiver.schema_hash', true), version), false) THEN
        PERFORM set_config('archiver.schema_hash', version || archiver.schema_hash(archived.parent), false);
    END IF;
    IF current_setting('archiver.schema_hash') = version || archived.shape THEN
        RETURN true;
    END IF;
    state := archiver.noted(archived.stored, archived.parent, archived.parent);
    IF cardinality(archiver.unvalidated(state)) > 0
       OR writing AND NOT archiver.rule_keys(archived.stored) @> archiver.rule_keys(state)
       OR jsonb_path_query_array(state, '$.columns.*.steps[*] ? (@.kind != "readable")')
          <> jsonb_path_query_array(archived.stored, '$.columns.*.steps[*] ? (@.kind != "readable")') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the archived partitions of %s have not followed its latest migration', archived.parent),
            HINT = 'Run `archiver sync`, or undo the migration. `archiver init --primary-admin DSN` installs'
                   ' the event trigger that makes this unnecessary.';
    END IF;
    RETURN true;
END
$$;

-- The same for an INSERT, which is routed to its partition without the planner.
CREATE OR REPLACE FUNCTION archiver.require_followed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Through a variable, or the call would be folded once and never made again.
    RETURN CASE WHEN archiver.is_followed(TG_ARGV[0], TG_OP = 'INSERT') THEN new END;
END
$$;

-- Give a foreign table of ours the statistics object and the trigger that ask, unless it has them.
CREATE OR REPLACE PROCEDURE archiver.guard_unfollowed(relation regclass, archived_name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'archiver_followed') THEN
        EXECUTE format(
            'CREATE STATISTICS archiver.%3$I ON (archiver.is_followed(%2$L, false)) FROM %1$s;'
            ' ALTER STATISTICS archiver.%3$I SET STATISTICS 0;'
            ' CREATE TRIGGER archiver_followed BEFORE INSERT ON %1$s'
            ' FOR EACH ROW EXECUTE FUNCTION archiver.require_followed(%2$L)',
            relation, archived_name, 'followed_' || left(md5(gen_random_uuid()::text), 10));
    END IF;
END
$$;
GRANT EXECUTE ON FUNCTION archiver.is_followed TO PUBLIC
