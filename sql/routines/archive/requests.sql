-- Making an archived table match a request: the columns and rules that its partition now has.
-- A request holds names and values. Its only SQL is the conditions of the rules, which nothing
-- here executes: they are handed back as tests, for the caller to run with its own rights.

-- Create an enum, or give it the labels that it lacks. It keeps those that rows may still hold.
CREATE OR REPLACE PROCEDURE {schema}.supply_enum(schema text, name text, labels text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    qualified text := format('%I.%I', schema, name);
BEGIN
    IF to_regtype(qualified) IS NULL THEN
        IF to_regnamespace(quote_ident(schema)) IS NULL THEN
            EXECUTE format('CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC', schema);
        END IF;
        EXECUTE format('CREATE TYPE %s AS ENUM (%s)', qualified,
                       (SELECT string_agg(quote_literal(label), ', ') FROM unnest(labels) AS label));
    END IF;
    FOR n IN REVERSE cardinality(labels) .. 1 LOOP
        IF NOT EXISTS (SELECT FROM pg_enum WHERE enumtypid = qualified::regtype AND enumlabel = labels[n]) THEN
            EXECUTE format('ALTER TYPE %s ADD VALUE %L %s', qualified, labels[n],
                           'BEFORE ' || quote_literal(labels[n + 1]));
        END IF;
    END LOOP;
END
$$;

-- Nothing is ever dropped here, since the digest covers the column's values. It is hidden, and no
-- longer constrains anything. The next rewrite leaves it out.
CREATE OR REPLACE PROCEDURE {schema}.hide_column(tag text, stored text)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp SET client_min_messages = warning AS $$
DECLARE
    target regclass := row_table(tag);
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s', i.indexrelid::regclass)
                             ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', target, k.conname) END
        FROM pg_index i
        JOIN pg_attribute a ON a.attrelid = target AND a.attname = stored
        LEFT JOIN pg_constraint k ON k.conindid = i.indexrelid AND k.conrelid = target
        WHERE i.indrelid = target AND (i.indisunique OR i.indisexclusion)
          AND EXISTS (SELECT FROM pg_depend WHERE objid IN (i.indexrelid, k.oid)
                                              AND (refobjid, refobjsubid) = (target, a.attnum))
    LOOP
        EXECUTE statement;
    END LOOP;
    EXECUTE format('ALTER TABLE %1$s ALTER %2$I DROP NOT NULL, ALTER %2$I DROP EXPRESSION IF EXISTS',
                   target, stored);
    UPDATE columns c SET name = NULL WHERE (c.tag, c.stored) = (hide_column.tag, hide_column.stored);
END
$$;

-- An added column changes no row's hash while it has its initial value, so no scan is needed.
CREATE OR REPLACE PROCEDURE {schema}.add_column(tag text, wanted jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp {text_settings} AS $$
DECLARE
    type text := built_in_type(wanted #>> ARRAY['storage', 'base'], (wanted #> ARRAY['storage', 'typmod'])::integer);
    initial text := wanted ->> 'initial';
    hash text := format('hashtextextended(ROW(%%1$s)::text COLLATE "C", %s)',
                        (SELECT count(*) + 1 FROM columns c WHERE c.tag = add_column.tag));
    neutral bigint;
BEGIN
    EXECUTE format('ALTER TABLE %s ADD %I %s %s DEFAULT %L %s', row_table(tag), wanted ->> 'stored', type,
                   'COLLATE ' || (wanted #>> ARRAY['storage', 'collation'])::regcollation::text, initial,
                   CASE WHEN (wanted -> 'not_null')::boolean AND initial IS NOT NULL THEN 'NOT NULL' END);
    EXECUTE 'SELECT ' || format(hash, format('%L::%s', initial, type)) INTO neutral;
    INSERT INTO columns VALUES (tag, wanted ->> 'stored', wanted ->> 'name',
                                format('(%s # %L::bigint)', hash, neutral), true, initial);
END
$$;

-- Returns the tests to run: each a query that must find nothing, with the error if it does.
CREATE OR REPLACE FUNCTION {schema}.apply(tag text, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp SET client_min_messages = warning AS $$
#variable_conflict use_variable
DECLARE
    it contents := (SELECT c FROM contents c WHERE c.name = tag AND c.link_role IS NOT NULL);
    relation text := format('%I.%I', {namespace}, tag);
    target regclass := row_table(tag);
    wanted jsonb;
    have record;
    type text;
    rules jsonb;
    privileges text;
    changed boolean := false;
BEGIN
    IF it.name IS NULL THEN
        RAISE EXCEPTION 'the archive has no table % in the present format', tag
            USING ERRCODE = 'undefined_table', HINT = 'Run `archiver sync`.';
    END IF;
    FOR have IN SELECT * FROM jsonb_each_text(nullif(request -> 'collations', 'null')) LOOP
        IF collation_behaviour(to_regcollation(have.key)) IS DISTINCT FROM have.value THEN
            RAISE collation_mismatch USING
                MESSAGE = format('the collation %s is missing on the archive, or orders text otherwise there', have.key),
                HINT = 'Give the new column a collation that is the same on both servers, such as "C".';
        END IF;
    END LOOP;
    -- Format 1 kept checks as constraints, which could not follow a migration.
    FOR have IN SELECT conname FROM pg_constraint
                WHERE conrelid = target AND contype = 'c' AND conname NOT IN ('archiver_bounds', 'archiver_id_range') LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', target, have.conname);
    END LOOP;
    FOR wanted IN SELECT jsonb_array_elements(request -> 'enums') LOOP
        CALL supply_enum(wanted ->> 'schema', wanted ->> 'name', texts(wanted -> 'labels'));
    END LOOP;
    FOR have IN
        SELECT c.stored FROM columns c WHERE c.tag = tag AND c.name IS NOT NULL
        EXCEPT SELECT jsonb_array_elements(request -> 'columns') ->> 'stored'
    LOOP
        CALL hide_column(tag, have.stored);
        changed := true;
    END LOOP;
    FOR wanted IN SELECT jsonb_array_elements(request -> 'columns') LOOP
        SELECT c.name, c.initial, a.attname, a.attnotnull, a.attgenerated, a.atttypid, a.atttypmod, a.attcollation,
               (SELECT e.oid::regtype::text FROM pg_type t, pg_type e WHERE t.oid = a.atttypid AND e.typtype = 'e'
                   AND e.oid IN (t.oid, t.typelem, t.typbasetype)) AS enum
        INTO have
        FROM columns c JOIN pg_attribute a ON a.attrelid = target AND a.attname = c.stored::name
        WHERE c.tag = tag AND c.stored = wanted ->> 'stored';
        IF NOT FOUND AND wanted ? 'initial' THEN
            CALL add_column(tag, wanted);
            changed := true;
            CONTINUE;
        ELSIF NOT FOUND THEN
            RAISE EXCEPTION 'the archive has lost the column % of %', wanted ->> 'stored', tag
                USING HINT = 'Restore the archive from a newer backup.';
        ELSIF wanted ? 'initial' AND have.initial IS DISTINCT FROM wanted ->> 'initial' THEN
            RAISE EXCEPTION 'a migration that the primary has lost added another % to %', wanted ->> 'name', tag
                USING HINT = 'Run `archiver compact` on that partition.';
        END IF;
        IF have.name IS DISTINCT FROM wanted ->> 'name' THEN
            UPDATE columns c SET name = wanted ->> 'name' WHERE c.tag = tag AND c.stored = have.attname;
            changed := true;
        END IF;
        -- The stored type keeps the name that it had at the move, whatever the primary's has now.
        IF have.enum IS NOT NULL AND wanted -> 'labels' <> 'null' THEN
            CALL supply_enum((parse_ident(have.enum))[1], (parse_ident(have.enum))[2], texts(wanted -> 'labels'));
        END IF;
        IF have.attnotnull AND NOT (wanted -> 'not_null')::boolean THEN
            EXECUTE format('ALTER TABLE %s ALTER %I DROP NOT NULL', target, have.attname);
            changed := true;
        END IF;
        IF have.attgenerated <> '' AND NOT (wanted -> 'generated')::boolean THEN
            EXECUTE format('ALTER TABLE %s ALTER %I DROP EXPRESSION', target, have.attname);
            changed := true;
        END IF;
        CONTINUE WHEN NOT wanted ? 'storage';
        type := built_in_type(wanted #>> ARRAY['storage', 'base'], (wanted #> ARRAY['storage', 'typmod'])::integer);
        IF type <> format_type(have.atttypid, have.atttypmod) THEN
            IF it.layout = 'columnar' AND to_regclass(relation) IS NOT NULL THEN
                SELECT string_agg(p, ', ') INTO privileges FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS p
                WHERE has_table_privilege(it.link_role, relation, p);
                EXECUTE format('DROP VIEW %s', relation);
            END IF;
            EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s %s', target, have.attname, type,
                           'COLLATE ' || nullif(have.attcollation, 0)::regcollation::text);
            changed := true;
        END IF;
    END LOOP;

    -- A column that was loaded with NOT NULL needs no rule for that.
    SELECT coalesce(jsonb_agg(rule), '[]') INTO rules FROM jsonb_array_elements(request -> 'rules') AS rule
    WHERE NOT (rule ->> 'code' = '23502' AND EXISTS (
        SELECT FROM pg_attribute
        WHERE attrelid = target AND attnotnull AND attname = rule #>> ARRAY['columns', '0', 'stored']));
    IF rules <> it.rules THEN
        UPDATE contents c SET rules = rules WHERE c.name = tag;
        changed := true;
    END IF;
    IF changed THEN
        CALL build(tag);
    END IF;
    IF privileges IS NOT NULL THEN
        CALL revoke_all(relation::regclass);
        EXECUTE format('GRANT %s ON %s TO %I', privileges, relation, it.link_role);
    END IF;
    RETURN (
        SELECT coalesce(jsonb_agg(jsonb_build_object(
            'query', format('SELECT FROM (SELECT %s FROM %s) AS t WHERE NOT (%s) LIMIT %s',
                            rule_columns(rule, ''), relation, rule ->> 'condition',
                            (request -> 'validate' ? (rule ->> 'key') IS TRUE)::integer),
            'code', rule -> 'code', 'violation', rule -> 'violation')), '[]')
        FROM jsonb_array_elements(rules) AS rule
        WHERE changed OR request -> 'validate' ? (rule ->> 'key'));
END
$$;

CREATE OR REPLACE FUNCTION {schema}.texts(list jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE RETURN ARRAY(SELECT pg_catalog.jsonb_array_elements_text(list));

-- An INSERT into `requests` fires this with our rights, and then `test_request` with the caller's.
CREATE OR REPLACE FUNCTION {schema}.apply_request() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, {schema}, pg_temp AS $$
BEGIN
    new.tests := apply(new.tag, new.request);
    RETURN new;
END
$$;

CREATE OR REPLACE FUNCTION {schema}.test_request() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp {text_settings} AS $$
DECLARE
    test record;
    broken bigint;
BEGIN
    FOR test IN SELECT * FROM jsonb_to_recordset(new.tests) AS (query text, code text, violation text) LOOP
        PERFORM set_config('search_path', {schema}.function_path(), true);
        BEGIN
            EXECUTE test.query;
            GET DIAGNOSTICS broken = ROW_COUNT;
        EXCEPTION WHEN undefined_function OR undefined_object OR invalid_schema_name THEN
            RAISE EXCEPTION 'the archive cannot evaluate a constraint: %', SQLERRM USING
                ERRCODE = SQLSTATE, HINT = 'Create that on the archive too.';
        END;
        IF broken > 0 THEN
            RAISE USING ERRCODE = test.code, MESSAGE = test.violation, DETAIL = 'The row is archived.';
        END IF;
    END LOOP;
    RETURN new;
END
$$;

CREATE OR REPLACE TRIGGER archiver_apply INSTEAD OF INSERT ON {schema}.requests
FOR EACH ROW EXECUTE FUNCTION {schema}.apply_request();
CREATE OR REPLACE TRIGGER archiver_test INSTEAD OF INSERT ON {schema}.requests
FOR EACH ROW EXECUTE FUNCTION {schema}.test_request();
REVOKE ALL ON FUNCTION {schema}.apply_request() FROM PUBLIC;
CALL {schema}.revoke_all(format('%I.requests', {namespace})::regclass);

-- The link's role is made after a first migration, and gets this from `init`.
DO $$
DECLARE
    role name;
BEGIN
    FOR role IN SELECT rolname FROM pg_catalog.pg_roles WHERE rolname ~ ('^' || {namespace} || '_....$')
                AND pg_catalog.has_schema_privilege(oid, {namespace}, 'USAGE') LOOP
        EXECUTE pg_catalog.format('GRANT INSERT ON %I.requests TO %I', {namespace}, role);
    END LOOP;
END
$$
