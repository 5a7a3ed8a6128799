-- A container's unique keys that lack its id. Each part enforces such a key among its own rows, and
-- the trigger here does between the two parts. docs/ids.md says what the application sees.
--
-- AFTER a row has got a key, its writer locks that value until it commits, and then looks for it in
-- the other part. So of two writers the second has to find the first one's row, if it can see it:
--   * For the archive, a transaction has one snapshot. So writers there record their keys, and
--     those of late rows fail if they cannot see a record, as in routines/archive/references.sql.
--   * The local part is sure to be seen whole only in READ COMMITTED, so writers to the archive
--     must be in that.
--
-- That alone keeps the key unique. Only a BEFORE trigger can skip a row, though, so an INSERT looks
-- then too, for the sake of ON CONFLICT DO NOTHING.

-- A container's spanning keys, which are indexes of its local part, with their quoted columns.
CREATE OR REPLACE FUNCTION archiver.spanning_keys(container regclass)
RETURNS TABLE (late regclass, name text, names text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT indrelid::regclass, relname::text, key.names
    FROM pg_partitioned_table JOIN pg_index ON indrelid = partdefid JOIN pg_class c ON c.oid = indexrelid,
         -- Unlike pg_attribute, this has the present names even for an old snapshot.
         LATERAL (SELECT array_agg(pg_get_indexdef(indexrelid, n, false) ORDER BY n) AS names
                  FROM generate_series(1, indnkeyatts) AS n) AS key
    WHERE partrelid = container AND indisunique AND indexprs IS NULL AND indpred IS NULL
      AND pg_get_partkeydef(container) <> ALL (SELECT format('RANGE (%s)', unnest(key.names)))
    ORDER BY indexrelid;
END
$$;

-- Whether a part has a row with the key of `wanted`. The lock waits for one that is being deleted,
-- and raises 40001 for one that only an old snapshot still has.
CREATE OR REPLACE FUNCTION archiver.has_key(part regclass, names text[], wanted record) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    is_there boolean;
BEGIN
    EXECUTE format('SELECT true FROM %s AS r WHERE (%s) = (%s) FOR KEY SHARE',
                   part, archiver.fields('r', names), archiver.fields('$1', names))
    INTO is_there USING wanted;
    IF is_there THEN
        RAISE no_data_found;  -- only to release the lock
    END IF;
    RETURN false;
EXCEPTION WHEN no_data_found THEN
    RETURN true;
END
$$;

-- Lock a key's value, and make sure that the other part can be seen as it now is.
CREATE OR REPLACE PROCEDURE archiver.lock_key(archived regclass, is_late boolean, key_hash bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT is_late AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot give a row of %s a unique key at this isolation level', archived),
            DETAIL = 'A duplicate among the late rows of its period could go unnoticed.',
            HINT = 'Use READ COMMITTED, or insert the row with a new id.';
    END IF;
    -- Another INSERT waits for this one's transaction, even though the row is deleted. Unlike
    -- advisory locks, any number of these fit.
    INSERT INTO archiver.key_locks VALUES (key_hash);
    DELETE FROM archiver.key_locks WHERE hash = key_hash;
    CALL archiver.tell_archive(archived, CASE WHEN is_late THEN 'require sight' ELSE 'refer' END, ARRAY[key_hash]);
END
$$;

-- Whether a row that our BEFORE trigger has is sure to get as far as the unique indexes, unchanged.
-- Skipping any other could hide an error, or lose a row that would have got another key.
CREATE OR REPLACE FUNCTION archiver.reaches_indexes(part regclass, candidate record) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET extra_float_digits = 3 AS $$
DECLARE
    before_insert_for_each_row integer := 7;
    passes boolean;
BEGIN
    IF EXISTS (SELECT FROM pg_trigger
               WHERE tgrelid = part AND tgtype & before_insert_for_each_row = before_insert_for_each_row
                 AND tgname > 'archiver_key_span_before' AND tgname !~ '^archiver_')
       OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = part AND attgenerated <> '')
       OR EXISTS (SELECT FROM pg_class WHERE relrowsecurity
                  AND oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_ancestors(part)))) THEN
        RETURN false;
    END IF;
    EXECUTE format('SELECT %s FROM (SELECT ($1).*) AS r', (
        SELECT string_agg(format('(%s) IS NOT FALSE', condition), ' AND ') FROM (
            SELECT pg_get_partition_constraintdef(part)
            UNION ALL SELECT format('num_nulls(%I) = 0', attname) FROM pg_attribute
            WHERE attrelid = part AND attnum > 0 AND attnotnull
            UNION ALL SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint
            WHERE conrelid = part AND contype = 'c' AND conname !~ '^archiver_') AS rules (condition)))
    INTO passes USING candidate;
    RETURN passes;
END
$$;

-- Whether a text is, beyond doubt, one statement whose only write is an INSERT with a bare
-- ON CONFLICT DO NOTHING. `is_quoted` is for the rest of a PG_CONTEXT, after the opening quote.
CREATE OR REPLACE FUNCTION archiver.says_do_nothing(statement text, is_quoted boolean) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $f$
DECLARE
    -- Only those strings, names and comments go whose end is certain. Any other leaves its first
    -- character behind: a dollar quote, a string with \', a comment that might be nested.
    code text COLLATE "C" := regexp_replace(statement COLLATE "C", concat_ws('|',
        $$'(?:[^'\\]|\\[^'])*'$$, $$"[^"\n]*"$$, $$--[^"\n\r]*(?:[\n\r]|$)$$, $$/\*[^*]*[^*/]\*/$$), ' ', 'g');
BEGIN
    IF is_quoted THEN
        code := substring(code FROM $$^([^"]*)"\n$$);
    END IF;
    RETURN coalesce(
        code !~ $$['"]|--|/\*|\$[^0-9]|;\s*\S$$
        AND code ~* $$^\s*(INSERT|WITH)\M$$
        AND code ~* $$\mON\s+CONFLICT\s+DO\s+NOTHING\M$$
        AND regexp_count(code, $$\m(INSERT|UPDATE|DELETE|MERGE)\M$$, 1, 'i') = 1, false);
END
$f$;

-- Whether the statement that fired a trigger skips duplicates, given the trigger's PG_CONTEXT.
-- PostgreSQL does not tell, so this reads its text: once, however many rows it has.
CREATE OR REPLACE FUNCTION archiver.skips_duplicates(context text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    callers text := substr(context, length(split_part(context, E'\n', 1)) + 2);
    opening text := 'SQL statement "';
    is_nested boolean := starts_with(callers, opening);
    statement text := CASE
        WHEN is_nested THEN substr(callers, length(opening) + 1)
        WHEN callers = '' OR callers ~ '^(unnamed )?portal ' THEN current_query() END;
    hash text := hashtextextended(statement, is_nested::integer);
BEGIN
    IF hash = current_setting('archiver.skipping_statement', true) THEN
        RETURN true;
    ELSIF NOT archiver.says_do_nothing(statement, is_nested) THEN
        RETURN false;
    END IF;
    PERFORM set_config('archiver.skipping_statement', hash, true);
    RETURN true;
END
$$;

CREATE OR REPLACE FUNCTION archiver.on_spanning_keys() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    container regclass := (SELECT inhparent FROM pg_inherits WHERE inhrelid = TG_RELID);
    archived regclass := archiver.foreign_part(container);
    is_late boolean := TG_RELID <> archived;
    key record;
    hash bigint;
    is_certain boolean;
    context text;
BEGIN
    IF archived IS NULL THEN  -- the snapshot shows neither the container nor its keys
        RAISE serialization_failure USING
            MESSAGE = 'could not serialize access: a partition was archived after this transaction began',
            HINT = 'The transaction might succeed if retried.';
    END IF;
    FOR key IN SELECT * FROM archiver.spanning_keys(container) LOOP
        EXECUTE format(
            'SELECT hash_record_extended(ROW(%1$s), $3) WHERE num_nulls(%1$s) = 0 AND (%1$s) IS DISTINCT FROM (%2$s)',
            archiver.fields('$1', key.names), archiver.fields('$2', key.names))
        INTO hash USING new, old, pg_partition_root(container)::oid::bigint;
        CONTINUE WHEN hash IS NULL;
        IF TG_WHEN = 'AFTER' THEN
            CALL archiver.lock_key(archived, is_late, hash);
        END IF;
        CONTINUE WHEN NOT archiver.has_key(CASE WHEN is_late THEN archived ELSE key.late END, key.names, new);

        is_certain := TG_OP = 'INSERT' AND archiver.reaches_indexes(TG_RELID, new);
        IF TG_WHEN = 'BEFORE' AND NOT is_certain THEN
            RETURN new;  -- to be judged AFTER, if it gets that far
        END IF;
        GET DIAGNOSTICS context = PG_CONTEXT;
        IF is_certain AND archiver.skips_duplicates(context) THEN
            IF TG_WHEN = 'BEFORE' THEN
                RETURN NULL;
            END IF;
            RAISE serialization_failure USING
                MESSAGE = 'could not serialize access: another transaction has just written the same key',
                HINT = 'The transaction might succeed if retried.';
        END IF;
        RAISE unique_violation USING CONSTRAINT = key.name, SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME,
            MESSAGE = format('duplicate key value violates unique constraint "%s"', key.name),
            DETAIL = format('This key (%s) already exists in the other part of %s.',
                            array_to_string(key.names, ', '), container),
            HINT = 'To skip such rows, send INSERT ... ON CONFLICT DO NOTHING as a statement by itself.'
                   ' If it was one, see the limits in archiver''s docs/ids.md.';
    END LOOP;
    RETURN new;
END
$$;

-- Give a new container the triggers, if it has spanning keys. Its parts have them while attached.
CREATE OR REPLACE PROCEDURE archiver.give_spanning_triggers(container regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    trigger record;
BEGIN
    IF NOT EXISTS (SELECT FROM archiver.spanning_keys(container)) THEN
        RETURN;
    END IF;
    PERFORM archiver.reference_requests(archiver.foreign_part(container));
    FOR trigger IN
        SELECT 'before' AS suffix, 'BEFORE INSERT' AS event, NULL AS condition
        UNION SELECT 'after', 'AFTER INSERT', NULL
        -- Naming the columns also stops a change of their type, which could make two keys equal.
        UNION SELECT 'update_' || ordinality, 'AFTER UPDATE', format(
            'WHEN ((%s) IS DISTINCT FROM (%s))', archiver.fields('new', names), archiver.fields('old', names))
        FROM archiver.spanning_keys(container) WITH ORDINALITY
    LOOP
        -- ALWAYS, since a unique index holds under any session_replication_role.
        EXECUTE format(
            'CREATE TRIGGER %1$I %2$s ON %3$s FOR EACH ROW %4$s EXECUTE FUNCTION archiver.on_spanning_keys();'
            ' ALTER TABLE %3$s ENABLE ALWAYS TRIGGER %1$I',
            'archiver_key_span_' || trigger.suffix, trigger.event, container, trigger.condition);
    END LOOP;
END
$$;

REVOKE ALL ON FUNCTION archiver.on_spanning_keys FROM PUBLIC
