-- Generating all of an archived table that depends on its list of columns: the columnar view, and
-- the triggers that carry out, check and log a write. `build` starts from `contents`, `columns` and
-- the catalog, so it serves a new table and one that has just followed a migration alike.

-- The table that takes new rows, and so has every column.
CREATE OR REPLACE FUNCTION {schema}.row_table(tag text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, {schema}, pg_temp AS $$
BEGIN
    RETURN (SELECT format('%I.%I', {namespace}, name || CASE layout WHEN 'columnar' THEN '_late' ELSE '' END)
            FROM contents WHERE name = tag);
END
$$;

-- The hash of one row, as SQL. `qualifier` is empty, or such as 'new.'.
CREATE OR REPLACE FUNCTION {schema}.row_hash(tag text, qualifier text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, {schema}, pg_temp AS $$
BEGIN
    RETURN (SELECT format('hashint4extended(0, %s)',
                          string_agg(format(hash, qualifier || quote_ident(stored)), ' # '))
            FROM columns c WHERE c.tag = row_hash.tag);
END
$$;

-- The name of a built-in type, as SQL. No other type is accepted.
CREATE OR REPLACE FUNCTION {schema}.built_in_type(name text, typmod integer) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format_type(format('pg_catalog.%I', name)::regtype, typmod);
END
$$;

-- A stored value, as SQL, after the changes of type and label that no rewrite has made yet.
CREATE OR REPLACE FUNCTION {schema}.converted(value text, steps jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, {schema}, pg_temp AS $$
DECLARE
    step record;
BEGIN
    FOR step IN
        SELECT * FROM jsonb_to_recordset(steps) AS (
            kind text, was text, base text, typmod integer, zone text, old text, new text)
    LOOP
        IF step.kind = 'relabel' THEN
            value := format('(array_replace(ARRAY[(%s)::text], %L, %L))[1]', value, step.old, step.new);
        ELSIF step.kind = 'relabel array' THEN
            value := format('array_replace((%s)::text[], %L, %L)', value, step.old, step.new);
        ELSIF step.base IN ('varchar', 'bpchar') AND step.typmod >= 0 THEN
            -- An explicit cast cuts a string that is too long. ALTER TABLE fails, and so must this.
            value := format('pg_catalog.%1$I((%2$s)::text::pg_catalog.%1$I, %3$s, false)',
                            step.base, value, step.typmod);
        ELSE
            IF step.zone IS NOT NULL THEN
                value := format('(%s)::%s AT TIME ZONE %L', value,
                                CASE step.was WHEN 'timestamptz' THEN 'timestamptz' ELSE 'timestamp' END,
                                step.zone);
            END IF;
            value := format('(%s)::%s', value, built_in_type(step.base, step.typmod));
        END IF;
    END LOOP;
    RETURN value;
END
$$;

-- A select list with the columns of one rule, under the names that its condition uses.
CREATE OR REPLACE FUNCTION {schema}.rule_columns(rule jsonb, qualifier text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, {schema}, pg_temp AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(
                format('%s%s AS %I', converted(qualifier || quote_ident(stored), steps),
                       '::text::' || enum::regtype::text, name), ', '), '')
            FROM jsonb_to_recordset(rule -> 'columns') AS (stored text, name text, steps jsonb, enum text));
END
$$;

-- The body of a trigger that tests a new row by the table's rules; NULL if there are none. It first
-- works out the generated columns, which otherwise have no value until the row is stored. All that
-- is the application's SQL, so `only_link` must see to it that only the link's own role evaluates it.
CREATE OR REPLACE FUNCTION {schema}.row_tests(tag text, only_link text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, {schema}, pg_temp {text_settings} AS $$
DECLARE
    it contents := (SELECT c FROM contents c WHERE name = tag);
    target regclass := row_table(tag);
BEGIN
    RETURN (
        SELECT E'#variable_conflict use_column\nBEGIN ' || only_link || string_agg(test, '' ORDER BY step)
               || ' RETURN new; END'
        FROM (SELECT 1, format(' new.%I := (SELECT %s FROM (SELECT new.*) AS t);', attname, pg_get_expr(adbin, adrelid))
              FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attrelid = target AND attgenerated <> ''
              UNION ALL
              SELECT 2, format(' IF num_nulls(new.%I) > 0 THEN RAISE not_null_violation USING MESSAGE = %L; END IF;',
                               attname, format('null value in column "%s" of relation "%s" violates not-null constraint',
                                               c.name, (parse_ident(it.parent))[2]))
              FROM columns c JOIN pg_attribute ON attrelid = target AND attname = stored::name
              WHERE c.tag = it.name AND attnotnull
              UNION ALL
              SELECT 3, format(' IF (SELECT NOT (%s) FROM (SELECT %s) AS t) THEN'
                               ' RAISE USING ERRCODE = %L, MESSAGE = %L, CONSTRAINT = %L; END IF;',
                               rule ->> 'condition', rule_columns(rule, 'new.'), rule ->> 'code', rule ->> 'refusal',
                               rule ->> 'name')
              FROM jsonb_array_elements(it.rules) AS rule
             ) AS tests (step, test));
END
$$;

-- A trigger for each row that is written, with a function of its own.
CREATE OR REPLACE PROCEDURE {schema}.attach(
    tag text, name text, suffix text, timing text, events text, security text, body text)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp SET check_function_bodies = off AS $$
DECLARE
    function text := format('%I.%I()', {namespace}, tag || suffix);
BEGIN
    IF body IS NULL THEN
        EXECUTE format('DROP FUNCTION IF EXISTS %s CASCADE', function);
        RETURN;
    END IF;
    EXECUTE format(
        $f$CREATE OR REPLACE FUNCTION %1$s RETURNS trigger LANGUAGE plpgsql SECURITY %2$s
           SET search_path = %9$s SET enable_seqscan = off SET jit = off
           {text_settings} AS %3$L;
           REVOKE ALL ON FUNCTION %1$s FROM PUBLIC;
           CREATE OR REPLACE TRIGGER %4$I %5$s %6$s ON %7$I.%8$I FOR EACH ROW EXECUTE FUNCTION %1$s$f$,
        function, security, body, name, timing, events, {namespace}, tag,
        -- Only what runs with the link's own rights calls the application's functions.
        CASE security WHEN 'INVOKER' THEN function_path() ELSE 'pg_catalog, pg_temp' END);
END
$$;

-- In a layout's own function, the three <archiver ...> marks stand for lists of columns.
CREATE OR REPLACE PROCEDURE {schema}.build(tag text)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp SET client_min_messages = warning AS $$
DECLARE
    it contents := (SELECT c FROM contents c WHERE name = tag);
    relation text := format('%I.%I', {namespace}, tag);
    columnar boolean := it.layout = 'columnar';
    -- A view's triggers fire in the order of their names.
    before text := CASE WHEN columnar THEN 'INSTEAD OF' ELSE 'BEFORE' END;
    after text := CASE WHEN columnar THEN 'INSTEAD OF' ELSE 'AFTER' END;
    only_link text := format('IF session_user <> %L THEN RETURN coalesce(new, old); END IF;', it.link_role);
    late regclass := row_table(tag);
    lists record;
BEGIN
    SELECT string_agg(format('%s::%s %s AS %I',
                             CASE WHEN added THEN quote_nullable(initial) ELSE quote_ident(stored) END,
                             format_type(atttypid, atttypmod),
                             'COLLATE ' || nullif(attcollation, 0)::regcollation::text, stored),
                      ', ' ORDER BY attnum) AS packed,
           string_agg(quote_ident(stored), ', ') FILTER (WHERE attgenerated = '' AND NOT added) AS loaded,
           string_agg(quote_ident(stored), ', ') FILTER (WHERE attgenerated = '') AS writable,
           string_agg('new.' || quote_ident(stored), ', ') FILTER (WHERE attgenerated = '') AS new
    INTO lists
    FROM columns c JOIN pg_attribute ON attrelid = late AND attname = stored::name
    WHERE c.tag = build.tag;
    IF columnar THEN
        EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s FROM %I.%I UNION ALL SELECT * FROM %s',
                       relation, lists.packed, {namespace}, tag || '_packed', late);
        CALL guard_references(tag);
    END IF;
    EXECUTE format('CREATE OR REPLACE TRIGGER archiver_admit %s INSERT OR UPDATE OR DELETE ON %s'
                   ' FOR EACH ROW EXECUTE FUNCTION refuse_copy()', before, relation);
    CALL attach(tag, 'archiver_apply', '_write', before,
                CASE WHEN columnar THEN 'INSERT OR UPDATE OR DELETE' ELSE 'INSERT OR UPDATE' END, 'DEFINER',
                replace(replace(replace(it.write_function, '<archiver loaded>', lists.loaded),
                                '<archiver writable>', lists.writable), '<archiver new>', lists.new));
    -- A row is tested before its key is looked for, since ON CONFLICT DO NOTHING excuses only a duplicate.
    CALL attach(tag, 'archiver_allow', '_allow', before, 'INSERT OR UPDATE', 'INVOKER', row_tests(tag, only_link));
    CALL attach(tag, 'archiver_log_writes', '_log', after, 'INSERT OR UPDATE OR DELETE', 'DEFINER', format(
        $f$BEGIN %1$s
           IF TG_OP <> 'INSERT' THEN INSERT INTO %2$I.writes VALUES (%3$L, -1, %4$s); END IF;
           IF TG_OP <> 'DELETE' THEN INSERT INTO %2$I.writes VALUES (%3$L, 1, %5$s); END IF;
           RETURN coalesce(new, old); END$f$,
        only_link, {namespace}, tag, row_hash(tag, 'old.'), row_hash(tag, 'new.')));
END
$$
