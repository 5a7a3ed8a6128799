-- Working out how an archived table differs from its partition. Nothing here changes anything.
--
-- A table's state, in copies.stored, is a JSON object:
--   columns    by id: `stored`, its name on the archive; `definition`, as last seen; `steps`, the
--              changes of its values that wait for a rewrite; `storage`, the type that it is to
--              have there, if that has changed; `initial`, while it has yet to be added there;
--              `needs_value` in its place, if what it was added with is not known
--   rules      the checks and NOT NULLs, each with a `key` that stays while its meaning does
--   validated  the keys of those that every archived row is known to meet
--   sent       a hash of the columns and rules when the archive last caught up with them

-- The steps that lead from a column's values under one definition to those under the next. `zone`
-- is that of the migration, or NULL if it was not seen. The kinds of step are:
--   widen      the type takes more values, and the archive can alter its column with no rewrite
--   readable   a larger integer; the stored values can be read as they are
--   cast       another type; `converted` on the archive applies it, as it does the next
--   relabel    an enum's label has a new name; `relabel array` for an array of that enum
--   generate   the values come from a new expression
--   unknown    they cannot be worked out, and `why` says why
CREATE OR REPLACE FUNCTION archiver.steps(was jsonb, now jsonb, zone text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old text := was ->> 'base';
    new text := now ->> 'base';
    old_typmod integer := was -> 'typmod';
    new_typmod integer := now -> 'typmod';
    same_type boolean := was -> 'type' = now -> 'type' OR was #> ARRAY['oids', 'type'] = now #> ARRAY['oids', 'type'];
    zoned boolean := (old = 'timestamptz') <> (new = 'timestamptz');
    renamed jsonb;
    kind text := 'cast';
    why text;
BEGIN
    IF now ->> 'expression' IS NOT NULL THEN
        IF same_type AND (was -> 'expression' = now -> 'expression'
                          OR was #> ARRAY['oids', 'expression'] = now #> ARRAY['oids', 'expression']) THEN
            RETURN '[]';
        END IF;
        kind := 'generate';
    ELSIF (now -> 'virtual')::boolean THEN
        RETURN '[]';
    ELSIF same_type AND was -> 'fields' <> now -> 'fields' THEN
        why := 'the fields of its type have changed';
    ELSIF same_type AND was -> 'collation' = now -> 'collation' THEN
        -- A label is known by its oid, or in a restored dump only by itself.
        SELECT jsonb_agg(jsonb_build_object('old', value, 'new', now #> ARRAY['oids', 'labels', key])) INTO renamed
        FROM jsonb_each(nullif(was #> ARRAY['oids', 'labels'], 'null'))
        WHERE CASE WHEN was #> ARRAY['oids', 'type'] = now #> ARRAY['oids', 'type']
                   THEN value IS DISTINCT FROM now #> ARRAY['oids', 'labels', key]
                   ELSE NOT jsonb_path_query_array(now -> 'enums', '$[*].labels[*]') @> value END;
        IF renamed IS NULL THEN
            RETURN '[]';
        ELSIF jsonb_array_length(renamed) = 1 AND renamed -> 0 ->> 'new' IS NOT NULL
              AND (now -> 'holds_labels')::boolean THEN
            kind := CASE now ->> 'category' WHEN 'A' THEN 'relabel array' ELSE 'relabel' END;
            RETURN jsonb_build_array(renamed -> 0 || jsonb_build_object('kind', kind));
        END IF;
        why := 'labels were renamed inside a composite type, or several at once';
    ELSIF NOT (now -> 'built_in')::boolean THEN
        why := 'its new type is not a built-in one';
    ELSIF (was -> 'built_in')::boolean AND was -> 'collation' = now -> 'collation' AND (
              old IN ('varchar', 'text') AND new IN ('varchar', 'text') OR old = 'numeric' AND new = 'numeric')
          AND (new_typmod = -1 OR old_typmod BETWEEN 0 AND new_typmod
                                  AND (new = 'varchar' OR (new_typmod - old_typmod) % 65536 = 0)) THEN
        kind := 'widen';
    ELSIF old IN ('int2', 'int4') AND new IN ('int4', 'int8') THEN
        kind := 'readable';
    ELSIF now ->> 'category' IN ('A', 'V') AND new_typmod >= 0
          OR now ->> 'category' IN ('S', 'A') AND was ->> 'category' IN ('D', 'T', 'A', 'R', 'C', 'G')
             AND old NOT IN ('_varchar', '_text', '_int2', '_int4')
          OR old <> new AND (old IN ('money', 'bytea', 'time') OR new IN ('money', 'timetz'))
          OR old IN ('float4', 'float8') AND now ->> 'category' = 'S'
             AND current_setting('extra_float_digits')::integer < 1
          OR zoned AND zone IS NULL THEN
        why := 'the conversion depends on the settings of the session that made it';
    END IF;
    -- AT TIME ZONE takes these for abbreviations, which have no summer time, unless a colon leads.
    IF upper(zone) IN ('CET', 'EET', 'MET', 'WET') THEN
        zone := ':' || zone;
    END IF;
    RETURN jsonb_build_array(jsonb_strip_nulls(jsonb_build_object(
        'kind', CASE WHEN why IS NULL THEN kind ELSE 'unknown' END, 'why', why,
        'was', old, 'base', new, 'typmod', new_typmod, 'zone', CASE WHEN zoned THEN zone END)));
END
$$;

-- A column's entry in the state, after its latest change.
CREATE OR REPLACE FUNCTION archiver.noted_column(entry jsonb, definition jsonb, zone text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    steps jsonb := archiver.steps(entry -> 'definition', definition, zone);
BEGIN
    IF steps -> 0 ->> 'kind' = 'widen' AND entry -> 'steps' = '[]' THEN
        entry := entry || jsonb_build_object('storage', archiver.storage(definition));
        steps := '[]';
    ELSIF entry #>> ARRAY['definition', 'expression'] IS NOT NULL AND definition ->> 'expression' IS NULL
          AND entry -> 'steps' <> '[]' THEN
        steps := jsonb_build_array(jsonb_build_object(
            'kind', 'unknown', 'why', 'its expression was dropped before `archiver sync` had applied it'));
    END IF;
    RETURN entry || jsonb_build_object('definition', definition, 'steps', (entry -> 'steps') || steps);
END
$$;

CREATE OR REPLACE FUNCTION archiver.storage(definition jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN pg_catalog.jsonb_build_object(
    'base', definition -> 'base', 'typmod', definition -> 'typmod', 'collation', definition -> 'collation');

-- The enforced checks and NOT NULLs of a partition. An inherited check has its parent's oid.
CREATE OR REPLACE FUNCTION archiver.constraints(relation regclass, the_parent regclass)
RETURNS TABLE (name text, oid oid, condition text, columns name[], valid boolean, code text, calls text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
{text_settings} AS $$
BEGIN
    RETURN QUERY
    SELECT k.conname::text, coalesce(above.oid, k.oid), pg_get_expr(k.conbin, k.conrelid),
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = relation AND attnum = ANY (k.conkey)),
           k.convalidated, '23514', k.conbin::text
    FROM pg_constraint k
    LEFT JOIN pg_constraint above ON above.conrelid = the_parent AND above.conname = k.conname
    WHERE k.conrelid = relation AND k.contype = 'c' AND k.conname !~ '^archiver_'
      AND (k.convalidated OR pg_get_constraintdef(k.oid) !~ ' NOT ENFORCED$')
    UNION ALL
    SELECT attname::text, NULL, format('num_nulls(%I) = 0', attname), ARRAY[attname], NOT EXISTS (
               SELECT FROM pg_constraint
               WHERE conrelid = relation AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated),
           '23502', ''
    FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND attnotnull AND NOT attisdropped;
END
$$;

-- Changes when an archived table has something to follow.
CREATE OR REPLACE FUNCTION archiver.schema_hash(the_parent regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN md5(concat(
        (SELECT jsonb_object_agg(key, value - 'oids') FROM jsonb_each(archiver.present_columns(the_parent))),
        (SELECT jsonb_agg(jsonb_build_array(name, condition, valid) ORDER BY code, name COLLATE "C")
         FROM archiver.constraints(the_parent, the_parent))));
END
$$;

-- A state, brought up to date with a partition. From NULL comes that of a table about to be loaded.
-- `present` is the parent's `present_columns`, if the caller has them already.
CREATE OR REPLACE FUNCTION archiver.noted(
    state jsonb, the_parent regclass, relation regclass, zone text DEFAULT NULL, present jsonb DEFAULT NULL)
RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns jsonb := jsonb_build_object();
    ids jsonb := jsonb_build_object();
    rules jsonb := '[]';
    validated jsonb := '[]';
    it record;
    entry jsonb;
    initial jsonb;
    basis text;
    rule_key text;
BEGIN
    FOR it IN SELECT key AS id, value AS definition
              FROM jsonb_each(coalesce(present, archiver.present_columns(the_parent))) LOOP
        entry := state -> 'columns' -> it.id;
        IF entry IS NOT NULL AND NOT entry ? 'needs_value' THEN
            IF entry -> 'definition' <> it.definition THEN
                entry := archiver.noted_column(entry, it.definition, zone);
            END IF;
        ELSE
            -- No later column can have this name, so a mapping that is missing leads nowhere.
            entry := jsonb_build_object('stored', concat('archiver_', it.id, '_', it.definition ->> 'name')::name,
                                        'definition', it.definition, 'steps', '[]'::jsonb);
            IF (it.definition -> 'virtual')::boolean THEN  -- postgres_fdw names it all the same
                entry := entry || jsonb_build_object(
                    'initial', NULL, 'storage', archiver.storage(it.definition));
            ELSIF state IS NOT NULL AND it.definition ->> 'expression' IS NOT NULL THEN
                entry := entry || jsonb_build_object(
                    'stored', NULL, 'steps', jsonb_build_array(jsonb_build_object('kind', 'generate')));
            ELSIF state IS NOT NULL THEN
                SELECT c.initial INTO initial FROM archiver.columns c
                WHERE (parent, c.id) = (the_parent, it.id::integer);
                IF NOT FOUND THEN
                    initial := archiver.initial_value(the_parent, it.definition ->> 'name', false);
                END IF;
                entry := entry || CASE WHEN initial IS NULL THEN jsonb_build_object('needs_value', true)
                    ELSE jsonb_build_object('initial', initial, 'storage', archiver.storage(it.definition)) END;
            END IF;
        END IF;
        columns := columns || jsonb_build_object(it.id, entry);
        ids := ids || jsonb_build_object(it.definition ->> 'name', it.id);
    END LOOP;

    FOR it IN
        SELECT * FROM archiver.constraints(relation, the_parent)
        UNION ALL  -- a conversion must succeed for every row
        SELECT value #>> ARRAY['definition', 'name'], NULL,
               format('num_nulls(%I) >= 0', value #>> ARRAY['definition', 'name']),
               ARRAY[value #>> ARRAY['definition', 'name']]::name[], true, '22000', ''
        FROM jsonb_each(columns) WHERE value -> 'steps' @> jsonb_build_array(jsonb_build_object('kind', 'cast'))
        ORDER BY 6, 1
    LOOP
        entry := columns -> (ids ->> it.columns[1]);
        CONTINUE WHEN it.code = '23502' AND entry -> 'steps' -> 0 ->> 'kind' = 'generate';  -- the rewrite tests it
        -- A rule keeps its key, and so stays validated, while its columns and their values are the same.
        SELECT concat(it.code, string_agg(concat(' ', ids ->> c, '/', CASE WHEN it.code <> '23502' THEN
                   jsonb_path_query_array(columns -> (ids ->> c), '$.steps[*] ? (@.kind == "cast" || @.kind == "generate")')
               END), '' ORDER BY ids ->> c))
        INTO basis FROM unnest(it.columns) AS c;
        rule_key := coalesce(
            (SELECT min(rule ->> 'key') FROM jsonb_array_elements(state -> 'rules') AS rule
             WHERE rule ->> 'basis' = basis
               AND (it.oid IS NULL OR rule ->> 'oid' = it.oid::text OR rule ->> 'condition' = it.condition)),
            md5(concat(basis, it.oid, it.condition)));
        rules := rules || jsonb_build_object(
            'key', rule_key, 'basis', basis, 'oid', it.oid, 'name', it.name, 'condition', it.condition,
            'code', it.code, 'valid', it.valid, 'ids', ARRAY(SELECT ids ->> c FROM unnest(it.columns) AS c),
            -- Such a function would read the archive's other tables with the rights of the link.
            'unsafe', it.calls <> '' AND EXISTS (
                SELECT FROM archiver.functions_called(it.calls)
                WHERE pronamespace = 'pg_catalog'::regnamespace AND proname NOT IN ('clock_timestamp', 'random')
                  AND (provolatile = 'v' OR proname ~ '_to_xml')));
        IF it.valid AND state IS NULL OR state -> 'validated' ? rule_key
           OR it.code = '23502' AND entry ->> 'initial' IS NOT NULL THEN
            validated := validated || to_jsonb(rule_key);
        END IF;
    END LOOP;
    RETURN jsonb_build_object('columns', columns, 'rules', rules, 'validated', validated, 'sent', state -> 'sent');
END
$$;

CREATE OR REPLACE FUNCTION archiver.rule_keys(state jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN pg_catalog.jsonb_path_query_array(state, '$.rules[*].key');

-- The keys of the rules that PostgreSQL takes for valid, but that no archived row has been tested by.
CREATE OR REPLACE FUNCTION archiver.unvalidated(state jsonb) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT rule ->> 'key' FROM pg_catalog.jsonb_array_elements(state -> 'rules') AS rule
             WHERE (rule -> 'valid')::boolean AND NOT state -> 'validated' ? (rule ->> 'key'));

-- Raise, with the way out, if the value of some archived row cannot be known.
CREATE OR REPLACE PROCEDURE archiver.require_known(state jsonb, the_parent regclass, in_migration boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry jsonb := jsonb_path_query_first(state, '$.columns.* ? (exists(@.needs_value) || @.steps[*].kind == "unknown")');
    name text := entry #>> ARRAY['definition', 'name'];
BEGIN
    IF entry ? 'needs_value' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the value of the new column %s in the archived rows of %s cannot be known', name, the_parent),
            DETAIL = 'Its default differs in every row, or no local partition shows what it was added with.',
            HINT = concat(CASE WHEN in_migration THEN 'Add the column without a default, then set the default and fill it with'
                               ' UPDATE. If it was added earlier: ' END,
                          'name the value with `archiver sync --fill`, or drop the column.');
    ELSIF entry IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the values of %s in the archived rows of %s cannot be known', name, the_parent),
            DETAIL = format('Because %s.', jsonb_path_query_first(entry, '$.steps[*].why') #>> ARRAY[]::text[]),
            HINT = CASE WHEN in_migration THEN 'Add a new column and fill it with UPDATE, or `archiver restore` first.'
                        ELSE 'Undo that change; then make it with the event trigger in place, or after `archiver restore`.' END;
    END IF;
END
$$;

-- What the archive needs to know of a state.
CREATE OR REPLACE FUNCTION archiver.request(state jsonb, the_parent regclass) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_name name := (SELECT relname FROM pg_class WHERE oid = the_parent);
    rules jsonb := '[]';
    rule jsonb;
    columns jsonb;
BEGIN
    FOR rule IN SELECT jsonb_array_elements(state -> 'rules') LOOP
        SELECT coalesce(jsonb_agg(jsonb_build_object(
                   'stored', entry -> 'stored', 'steps', entry -> 'steps', 'name', entry #> ARRAY['definition', 'name'],
                   'enum', CASE WHEN rule ->> 'code' = '23514' THEN entry #> ARRAY['definition', 'enum'] END,
                   'computed', entry #> ARRAY['definition', 'virtual'] = 'true' OR entry -> 'steps' -> 0 ->> 'kind' = 'generate')), '[]')
        INTO columns
        FROM jsonb_array_elements_text(rule -> 'ids') AS id, LATERAL (SELECT state -> 'columns' -> id) AS e (entry);
        IF (rule -> 'unsafe')::boolean OR jsonb_path_exists(columns, '$[*] ? (@.computed == true)') THEN
            RAISE feature_not_supported USING
                MESSAGE = format('the archive cannot enforce the constraint %s of %s', rule ->> 'name', the_parent),
                DETAIL = 'It runs queries, or uses a generated column whose values the archive does not have.',
                HINT = 'Leave the constraint out. One on a stored column can be added after `archiver sync`.';
        END IF;
        rules := rules || jsonb_build_object(
            'key', rule -> 'key', 'name', rule -> 'name', 'code', rule -> 'code',
            'condition', rule -> 'condition', 'columns', columns,
            'refusal', format(CASE rule ->> 'code'
                WHEN '23502' THEN 'null value in column "%s" of relation "%s" violates not-null constraint'
                ELSE 'new row for relation "%2$s" violates check constraint "%1$s"' END, rule ->> 'name', table_name),
            'violation', format(CASE rule ->> 'code'
                WHEN '23502' THEN 'column "%s" of relation "%s" contains null values'
                ELSE 'check constraint "%s" of relation "%s" is violated by some row' END, rule ->> 'name', table_name));
    END LOOP;
    RETURN jsonb_build_object(
        'rules', rules,
        -- A renamed label waits for the rewrite. An added column holds its labels as text.
        'enums', jsonb_path_query_array(state, '$.columns.* ? (@.steps.size() == 0).definition.enums[*]'),
        'columns', (
            SELECT jsonb_agg(value - ARRAY['definition', 'steps'] || jsonb_build_object(
                'name', definition -> 'name',
                'generated', definition ->> 'expression' IS NOT NULL,
                'labels', CASE WHEN value -> 'steps' = '[]' THEN definition #> ARRAY['enums', '0', 'labels'] END,
                'not_null', EXISTS (SELECT FROM jsonb_array_elements(state -> 'rules') AS r
                                    WHERE r ->> 'code' = '23502' AND r -> 'ids' ? key
                                      AND (r -> 'valid')::boolean) OR value -> 'steps' -> 0 ->> 'kind' IS NOT DISTINCT FROM 'generate')
                ORDER BY key::integer)
            FROM jsonb_each(state -> 'columns'), LATERAL (SELECT value -> 'definition') AS d (definition)
            WHERE value ->> 'stored' IS NOT NULL));
END
$$
