-- Knowing a parent's columns through renames, drops and restored dumps, and what each one started
-- with. `track` writes that down; the others only read, and work before it has.

-- The id of every column, dropped ones included.
CREATE OR REPLACE FUNCTION archiver.column_ids(the_parent regclass)
RETURNS TABLE (id integer, number smallint, name text, is_new boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    -- A restored dump has closed the gaps that dropped columns left in the numbers.
    restored boolean :=
        EXISTS (SELECT FROM archiver.parents WHERE parent = the_parent AND oid <> the_parent)
        OR EXISTS (SELECT FROM archiver.columns c WHERE parent = the_parent AND c.name IS NULL
                   AND c.number IS NOT NULL AND NOT EXISTS (
                       SELECT FROM pg_attribute
                       WHERE attrelid = the_parent AND attnum = c.number AND attisdropped));
BEGIN
    RETURN QUERY
    WITH known AS (
        SELECT *, count(name) OVER (ORDER BY number) AS position
        FROM archiver.columns WHERE parent = the_parent
    ), present AS (
        SELECT attnum, CASE WHEN NOT attisdropped THEN attname::text END AS attname,
               format_type(atttypid, atttypmod) AS type
        FROM pg_attribute WHERE attrelid = the_parent AND attnum > 0
    )
    SELECT coalesce(found.id, attnum + (
               SELECT coalesce(max(id) - CASE WHEN restored THEN 0 ELSE max(number) END, 0) FROM known)),
           attnum, attname, found.id IS NULL
    FROM present LEFT JOIN LATERAL (
        SELECT known.id FROM known
        WHERE CASE WHEN NOT restored THEN number = attnum
                   ELSE name = attname
                        OR position = attnum AND known.type = present.type
                           AND name NOT IN (SELECT attname FROM present WHERE attname IS NOT NULL) END
        ORDER BY name = attname DESC LIMIT 1) AS found ON true;
END
$$;

-- The functions that an expression calls, those of its operators included, given its pg_node_tree.
CREATE OR REPLACE FUNCTION archiver.functions_called(tree text) RETURNS SETOF pg_proc
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT p.* FROM regexp_matches(tree, 'funcid ([0-9]+)', 'g') AS call JOIN pg_proc p ON p.oid = call[1]::oid
$$;

-- What ADD COLUMN gave the rows that existed, as JSON text or null; SQL NULL if nothing shows it.
-- `just_altered` says that this is the end of an ALTER TABLE. Today's default proves nothing.
CREATE OR REPLACE FUNCTION archiver.initial_value(the_parent regclass, name text, just_altered boolean)
RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off
{text_settings} AS $$
DECLARE
    sibling record;
    added record;
    value jsonb;
    as_json text := 'SELECT CASE WHEN num_nulls(v) = 1 THEN ''null'' ELSE to_jsonb(format(''%%s'', v)) END'
                    ' FROM (SELECT %s AS v %s LIMIT 1) AS t';
BEGIN
    -- A local partition remembers the value until it is rewritten. One that was there before, has
    -- not been rewritten and remembers nothing was given NULL.
    SELECT coalesce(to_jsonb(array_to_string(attmissingval, '')), 'null') INTO value
    FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_attribute ON attrelid = c.oid AND attname = name
    WHERE inhparent = the_parent AND c.relkind = 'r' AND (atthasmissing OR EXISTS (
        SELECT FROM archiver.parents p WHERE parent = the_parent AND p.oid = the_parent
          AND witnesses ->> c.oid::text = c.relfilenode::text))
    ORDER BY atthasmissing DESC LIMIT 1;
    SELECT a.attidentity, a.atttypid, a.atttypmod, coalesce(d.adbin, t.typdefaultbin) AS expression,
           ARRAY(SELECT archiver.functions_called(coalesce(d.adbin, t.typdefaultbin)::text)) AS calls
    INTO added
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    WHERE a.attrelid = the_parent AND a.attname = name AND just_altered
      AND age(a.xmin) <= 0 AND age(c.xmin) <= 0;
    IF value IS NOT NULL OR NOT FOUND THEN
        RETURN value;
    END IF;
    -- The rest goes by the default, so that must be the one that the column was added with, and the
    -- same in every row.
    IF current_query() ~* '\mset\s+default\M' OR added.attidentity <> '' OR added.expression::text ~ 'NEXTVALUEEXPR'
       OR EXISTS (SELECT FROM unnest(added.calls) WHERE provolatile = 'v') THEN
        RETURN NULL;
    ELSIF added.expression IS NULL THEN
        RETURN 'null';
    END IF;
    FOR sibling IN SELECT relid FROM pg_partition_tree(the_parent) JOIN pg_class ON oid = relid WHERE relkind = 'r' LOOP
        EXECUTE format(as_json, quote_ident(name), format('FROM %s', sibling.relid)) INTO value;
        IF value IS NOT NULL THEN
            RETURN value;
        END IF;
    END LOOP;
    -- There is no local row. Evaluate the default if that runs none of the application's code.
    IF added.expression::text !~ 'COERCETODOMAIN|COERCEVIAIO|SQLVALUEFUNCTION :op (?!3 )'  -- 3 is CURRENT_TIMESTAMP
       AND NOT EXISTS (
           SELECT FROM unnest(added.calls)
           WHERE pronamespace <> 'pg_catalog'::regnamespace OR provolatile <> 'i' AND proname <> 'now') THEN
        EXECUTE format(as_json, format('(%s)::%s', pg_get_expr(added.expression, the_parent),
                                       format_type(added.atttypid, added.atttypmod)), '') INTO value;
    END IF;
    RETURN value;
END
$$;

-- The types that a type is made of, with itself; `depth` says how deep inside.
CREATE OR REPLACE FUNCTION archiver.types_within(type oid) RETURNS TABLE (oid oid, depth integer)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE used (oid, depth) AS (
        SELECT type, 0
        UNION
        SELECT inside.oid, depth + 1
        FROM used JOIN pg_type t USING (oid),
        LATERAL (SELECT t.typelem UNION ALL SELECT t.typbasetype
                 UNION ALL SELECT atttypid FROM pg_attribute
                           WHERE attrelid = t.typrelid AND attnum > 0) AS inside (oid)
        WHERE inside.oid <> 0
    )
    SELECT * FROM used
$$;

-- By id, all about each column that decides which values it holds. Only `oids` differs in a dump.
CREATE OR REPLACE FUNCTION archiver.present_columns(the_parent regclass) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
{text_settings} AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(ids.id, jsonb_build_object(
        'name', a.attname,
        'type', format_type(a.atttypid, a.atttypmod),
        'built_in', t.typnamespace = 'pg_catalog'::regnamespace,
        'category', t.typcategory,
        -- What serves in its place on an archive that does not have it.
        'base', CASE WHEN portable THEN base.typname ELSE 'text' END,
        'typmod', CASE WHEN portable THEN greatest(a.atttypmod, t.typtypmod) ELSE -1 END,
        'collation', CASE WHEN portable THEN nullif(a.attcollation, 0)::regcollation::text END,
        'expression', CASE WHEN a.attgenerated = 's' THEN pg_get_expr(d.adbin, d.adrelid) END,
        'virtual', a.attgenerated = 'v',
        'enum', CASE WHEN t.typtype = 'e' THEN t.oid::regtype::text END,
        'enums', coalesce(inside.enums, '[]'),
        'holds_labels', base.typtype = 'e' OR EXISTS (SELECT FROM pg_enum WHERE enumtypid = base.typelem),
        'fields', inside.fields,
        'oids', jsonb_build_object('type', concat(a.atttypid, ' ', a.atttypmod), 'expression', d.oid,
                                   'labels', inside.labels)))
    FROM archiver.column_ids(the_parent) AS ids
    JOIN pg_attribute a ON a.attrelid = the_parent AND a.attnum = ids.number AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    JOIN pg_type base ON base.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum),
    LATERAL (SELECT base.typnamespace = 'pg_catalog'::regnamespace AND base.typname !~ '^_?(reg|aclitem)')
        AS kind (portable)
    LEFT JOIN LATERAL (
        WITH used AS (SELECT DISTINCT oid FROM archiver.types_within(a.atttypid)
                      WHERE t.typnamespace <> 'pg_catalog'::regnamespace)
        SELECT (SELECT jsonb_agg(jsonb_build_object('schema', nspname, 'name', typname, 'labels', ARRAY(
                    SELECT enumlabel FROM pg_enum WHERE enumtypid = e.oid ORDER BY enumsortorder))
                    ORDER BY nspname, typname)
                FROM used JOIN pg_type e USING (oid) JOIN pg_namespace n ON n.oid = typnamespace
                WHERE typtype = 'e') AS enums,
               (SELECT jsonb_object_agg(l.oid, enumlabel) FROM used JOIN pg_enum l ON enumtypid = used.oid) AS labels,
               (SELECT jsonb_agg(field ORDER BY field) FROM used JOIN pg_type USING (oid)
                JOIN pg_attribute f ON f.attrelid = typrelid AND f.attnum > 0 AND NOT f.attisdropped,
                concat(f.attname, ' ', f.attlen, ' ', f.atttypmod) AS field) AS fields
    ) AS inside ON true);
END
$$;

-- Bring `parents` and `columns` up to date.
CREATE OR REPLACE PROCEDURE archiver.track(the_parent regclass, just_altered boolean DEFAULT false)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT just_altered THEN  -- wait for a migration that is under way
        EXECUTE format('LOCK TABLE ONLY %s IN ACCESS SHARE MODE', the_parent);
    END IF;
    WITH present AS MATERIALIZED (
        SELECT ids.*, CASE WHEN name IS NOT NULL THEN format_type(atttypid, atttypmod) END AS type,
               CASE WHEN is_new AND name IS NOT NULL
                    THEN archiver.initial_value(the_parent, name, just_altered) END AS initial
        FROM archiver.column_ids(the_parent) AS ids
        JOIN pg_attribute ON attrelid = the_parent AND attnum = number
    ), gone AS (
        UPDATE archiver.columns SET number = NULL, name = NULL, initial = NULL
        WHERE parent = the_parent AND number IS NOT NULL AND id NOT IN (SELECT id FROM present)
    )
    INSERT INTO archiver.columns
    SELECT the_parent, id, number, name, type, initial FROM present
    WHERE NOT EXISTS (SELECT FROM archiver.columns c WHERE (c.parent, c.id) = (the_parent, present.id)
                      AND (c.number, c.name, c.type) IS NOT DISTINCT FROM (present.number, present.name, present.type))
    ON CONFLICT (parent, id) DO UPDATE SET number = excluded.number, name = excluded.name, type = excluded.type;

    INSERT INTO archiver.parents
    SELECT * FROM (
        SELECT the_parent, the_parent::oid, coalesce(jsonb_object_agg(c.oid, c.relfilenode), jsonb_build_object())
        FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = the_parent AND c.relkind = 'r'
        EXCEPT SELECT * FROM archiver.parents WHERE parent = the_parent) AS changed
    ON CONFLICT (parent) DO UPDATE SET oid = excluded.oid, witnesses = excluded.witnesses;
END
$$
