-- Enforcing a foreign key on archived rows. `wanted` is always a JSON array of key values, each an
-- array of texts. Only the trigger functions run with our rights.

-- The foreign table that takes requests to the archive behind a partition, in the same transaction.
CREATE OR REPLACE FUNCTION archiver.reference_requests(relation regclass) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN archiver.request_table(relation, 'requests_keys_', 'request text, keys bigint[]', 'reference_requests');
END
$$;

-- routines/archive/references.sql says what the requests are for.
CREATE OR REPLACE PROCEDURE archiver.tell_archive(relation regclass, request text, hashes bigint[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('INSERT INTO %s VALUES ($1, $2)', archiver.reference_requests(relation)) USING request, hashes;
END
$$;

-- As SQL, a key's value in a row called `r`.
CREATE OR REPLACE FUNCTION archiver.key_value(names text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT 'to_jsonb(ARRAY[' || string_agg('r.' || name || '::text', ', ') || '])' FROM unnest(names) AS name);

-- As SQL, the hash of a referenced row called `r`. Each key has its own seed. Otherwise a delete of
-- id 7 from one table would wait on the archive for a writer that has locked id 7 of another, and
-- that in turn waits here: a deadlock that neither server sees.
CREATE OR REPLACE FUNCTION archiver.key_hash(key archiver.kept_keys) RETURNS text LANGUAGE sql IMMUTABLE
RETURN format('hash_record_extended(ROW(r.%s), %s)', array_to_string(key.referenced_names, ', r.'),
              hashtextextended(key.id, 0) >> 1);

-- The condition for the rows that refer to some values, in a form that is sent to the archive.
CREATE OR REPLACE FUNCTION archiver.referring_to(key archiver.kept_keys, wanted jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF cardinality(key.names) = 1 THEN
        RETURN format('%s %s ANY (%L::%s[])', key.names[1], key.operators[1],
                      ARRAY(SELECT value ->> 0 FROM jsonb_array_elements(wanted)), key.types[1]);
    END IF;
    RETURN (SELECT string_agg((
        SELECT string_agg(format('%s %s %L::%s', key.names[n], key.operators[n], value ->> (n - 1), key.types[n]), ' AND ')
        FROM generate_subscripts(key.names, 1) AS n), ' OR ') FROM jsonb_array_elements(wanted));
END
$$;

-- Lock the referenced rows that have some values. Returns their hashes, and the values that none has.
CREATE OR REPLACE FUNCTION archiver.lock_referenced(
    key archiver.kept_keys, wanted jsonb, OUT hashes bigint[], OUT missing jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
BEGIN
    EXECUTE format(
        'SELECT array_agg(hash) FILTER (WHERE hash IS NOT NULL), jsonb_agg(w.one) FILTER (WHERE hash IS NULL)'
        ' FROM jsonb_array_elements($1) AS w (one)'
        ' LEFT JOIN LATERAL (SELECT %s AS hash FROM ONLY %s AS r WHERE %s FOR KEY SHARE) AS present ON true',
        archiver.key_hash(key), key.referenced,
        (SELECT string_agg(format('r.%s %s (w.one ->> %s)::%s', key.referenced_names[n], key.operators[n],
                                  n - 1, key.types[n]), ' AND ')
         FROM generate_subscripts(key.names, 1) AS n))
    INTO hashes, missing USING wanted;
END
$$;

-- Raise if a row of an archived partition refers to one of some values that have no referenced row.
-- With `may_defer`, a deferrable key is checked again when PostgreSQL would check it.
CREATE OR REPLACE PROCEDURE archiver.refuse_orphans(
    key archiver.kept_keys, relation regclass, wanted jsonb, may_defer boolean,
    error text DEFAULT 'foreign_key_violation')
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_referred_to boolean;
BEGIN
    IF wanted IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format('SELECT true FROM %s WHERE %s LIMIT 1', relation, archiver.referring_to(key, wanted))
    INTO is_referred_to;
    IF is_referred_to AND may_defer AND key.is_deferrable THEN
        INSERT INTO archiver.key_checks VALUES (DEFAULT, key.id, relation, wanted, key.initially_deferred);
    ELSIF is_referred_to THEN
        RAISE USING ERRCODE = error, CONSTRAINT = key.name,
            MESSAGE = format('this change violates foreign key constraint "%s" on table %s', key.name, key.parent),
            DETAIL = format('A row of the archived partition %s would refer to a key that is not present in %s.',
                            relation, key.referenced);
    END IF;
END
$$;

-- For rows that have been written: lock what they refer to, and have the archive record it.
CREATE OR REPLACE PROCEDURE archiver.require_referenced(
    key archiver.kept_keys, relation regclass, wanted jsonb, may_defer boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    present record := archiver.lock_referenced(key, wanted);
BEGIN
    IF present.hashes IS NOT NULL THEN
        CALL archiver.tell_archive(relation, 'refer', present.hashes);
    END IF;
    CALL archiver.refuse_orphans(key, relation, present.missing, may_defer);
END
$$;

-- A kept key; all NULL if `kept_keys` leaves it out. `locking` is for callers who go on to look for its
-- partitions, which an old snapshot would show as they were.
CREATE OR REPLACE FUNCTION archiver.key_in_force(key_id text, locking boolean) RETURNS archiver.kept_keys
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF locking AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM archiver.foreign_keys WHERE id = key_id FOR SHARE;
    END IF;
    IF NOT EXISTS (SELECT FROM archiver.foreign_keys WHERE id = key_id) THEN
        RAISE serialization_failure USING
            MESSAGE = 'could not serialize access: a partition was archived after this transaction began',
            HINT = 'The transaction might succeed if retried.';
    END IF;
    RETURN (SELECT k FROM archiver.kept_keys k WHERE id = key_id);
END
$$;

-- The trigger on an archived partition.
CREATE OR REPLACE FUNCTION archiver.on_referring_row() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
SET DateStyle = 'ISO, MDY' AS $$
DECLARE
    key archiver.kept_keys := archiver.key_in_force(TG_ARGV[0], false);
    before jsonb;
    after jsonb;
BEGIN
    IF key.id IS NULL THEN
        RETURN NULL;
    END IF;
    EXECUTE format('SELECT (SELECT %1$s FROM (SELECT ($1).*) AS r), (SELECT %1$s FROM (SELECT ($2).*) AS r)',
                   archiver.key_value(key.names)) INTO before, after USING old, new;
    IF after @> '[null]' THEN
        IF key.match_full AND NOT after <@ '[null]' THEN
            RAISE foreign_key_violation USING CONSTRAINT = key.name,
                MESSAGE = format('this change violates foreign key constraint "%s" on table %s', key.name, key.parent),
                DETAIL = 'MATCH FULL does not allow mixing of null and nonnull key values.';
        END IF;
    ELSIF after <> before THEN
        CALL archiver.require_referenced(key, TG_RELID, jsonb_build_array(after), true);
    END IF;
    RETURN NULL;
END
$$;

-- The archived partitions that have a key. Raises if the rows of one are out of reach.
CREATE OR REPLACE FUNCTION archiver.referring_partitions(key archiver.kept_keys) RETURNS SETOF regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM archiver.copies c JOIN archiver.key_holders h ON h.bound IN ('', c.bound)
               WHERE c.parent = key.parent AND h.key = key.id AND c.state = 'offline') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('rows of %s may refer to this row of %s, but their partition is offline',
                             key.parent, key.referenced),
            HINT = 'Try again after `archiver online`.';
    END IF;
    RETURN QUERY SELECT tgrelid::regclass FROM archiver.leaves(key.parent) JOIN pg_trigger ON tgrelid = leaf
                 WHERE tgname = ('archiver_key_' || key.id)::name ORDER BY 1;
END
$$;

-- Carry out ON DELETE for some values or, if `successor` is given, ON UPDATE for one.
CREATE OR REPLACE PROCEDURE archiver.act_on_referring(
    key archiver.kept_keys, wanted jsonb, hashes bigint[], successor jsonb DEFAULT NULL)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    action "char" := CASE WHEN successor IS NULL THEN key.on_delete ELSE key.on_update END;
    relations regclass[] := ARRAY(SELECT archiver.referring_partitions(key));
    relation regclass;
    condition text := archiver.referring_to(key, wanted);
    changed bigint;
BEGIN
    FOR relation IN SELECT min(ftrelid) FROM pg_foreign_table WHERE ftrelid = ANY (relations) GROUP BY ftserver LOOP
        CALL archiver.tell_archive(relation, 'require sight', hashes);
    END LOOP;
    IF action = 'a' THEN  -- unlike RESTRICT, NO ACTION lets another row take over the value
        wanted := (archiver.lock_referenced(key, wanted)).missing;
    END IF;
    FOREACH relation IN ARRAY relations LOOP
        IF action = 'r' AND current_setting('server_version_num')::integer >= 180000 THEN
            CALL archiver.refuse_orphans(key, relation, wanted, false, 'restrict_violation');
        ELSIF action IN ('a', 'r') THEN
            CALL archiver.refuse_orphans(key, relation, wanted, action = 'a');
        ELSIF action = 'n' THEN
            EXECUTE format('UPDATE %s SET %s = NULL WHERE %s', relation, array_to_string(
                CASE WHEN successor IS NULL THEN key.nulled_on_delete ELSE key.names END, ' = NULL, '), condition);
        ELSIF successor IS NULL THEN
            EXECUTE format('DELETE FROM %s WHERE %s', relation, condition);
        ELSE
            CALL archiver.tell_archive(relation, 'begin cascade', NULL);
            EXECUTE format('UPDATE %s SET %s WHERE %s', relation, (
                SELECT string_agg(format('%s = %L', key.names[n], successor ->> (n - 1)), ', ')
                FROM generate_subscripts(key.names, 1) AS n), condition);
            GET DIAGNOSTICS changed = ROW_COUNT;
            CALL archiver.tell_archive(relation, 'end cascade', NULL);
            IF changed > 0 AND NOT successor @> '[null]' THEN
                CALL archiver.require_referenced(key, relation, jsonb_build_array(successor), true);
            END IF;
        END IF;
    END LOOP;
END
$$;

-- The triggers on the referenced table.
CREATE OR REPLACE FUNCTION archiver.on_referenced_rows() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
SET DateStyle = 'ISO, MDY' AS $$
DECLARE
    key archiver.kept_keys := archiver.key_in_force(TG_ARGV[0], true);
    value text := archiver.key_value(key.referenced_names);
    hash text := archiver.key_hash(key);
    gone record;
BEGIN
    IF key.id IS NULL THEN
        RETURN NULL;
    ELSIF TG_OP = 'DELETE' THEN
        FOR gone IN EXECUTE format(
            'SELECT jsonb_agg(value) AS wanted, array_agg(hash) AS hashes'
            ' FROM (SELECT %s AS value, %s AS hash, row_number() OVER () AS n FROM archiver_deleted AS r) AS keys'
            ' WHERE NOT value @> ''[null]'' GROUP BY n / %s',
            value, hash, CASE cardinality(key.names) WHEN 1 THEN 10000 ELSE 200 END)
        LOOP
            CALL archiver.act_on_referring(key, gone.wanted, gone.hashes);
        END LOOP;
    ELSIF TG_OP = 'UPDATE' THEN
        EXECUTE format('SELECT %1$s AS value, %2$s AS hash, (SELECT %1$s FROM (SELECT ($2).*) AS r) AS successor'
                       ' FROM (SELECT ($1).*) AS r', value, hash) INTO gone USING old, new;
        IF NOT gone.value @> '[null]' THEN
            CALL archiver.act_on_referring(key, jsonb_build_array(gone.value), ARRAY[gone.hash], gone.successor);
        END IF;
    ELSIF EXISTS (SELECT FROM archiver.referring_partitions(key)) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot truncate %s, to which archived rows of %s refer', key.referenced, key.parent),
            HINT = 'Use DELETE.';
    END IF;
    RETURN NULL;
END
$$;

-- A foreign table cannot have a deferred trigger, so `key_checks` has them in its place.
CREATE OR REPLACE FUNCTION archiver.on_deferred_check() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key archiver.kept_keys := (SELECT k FROM archiver.kept_keys k WHERE id = new.key);
BEGIN
    DELETE FROM archiver.key_checks WHERE id = new.id;
    IF key.id IS NOT NULL THEN
        CALL archiver.require_referenced(key, new.relation, new.wanted, false);
    END IF;
    RETURN NULL;
END
$$;
DROP TRIGGER IF EXISTS deferred ON archiver.key_checks;
DROP TRIGGER IF EXISTS immediate ON archiver.key_checks;
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON archiver.key_checks INITIALLY DEFERRED
FOR EACH ROW WHEN (new.initially_deferred) EXECUTE FUNCTION archiver.on_deferred_check();
CREATE CONSTRAINT TRIGGER immediate AFTER INSERT ON archiver.key_checks DEFERRABLE
FOR EACH ROW WHEN (NOT new.initially_deferred) EXECUTE FUNCTION archiver.on_deferred_check();

REVOKE ALL ON FUNCTION archiver.on_referring_row, archiver.on_referenced_rows, archiver.on_deferred_check FROM PUBLIC
