-- Keeping the foreign keys that a parent or an archived partition cannot have, and giving each
-- partition its own: a real constraint if it is local, else the triggers of foreign_keys_enforced.sql.

-- The quoted names of a table's columns with some numbers, in that order.
CREATE OR REPLACE FUNCTION archiver.column_names(relation oid, numbers smallint[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT quote_ident(attname) FROM unnest(numbers) WITH ORDINALITY AS n (attnum, position)
                 JOIN pg_attribute USING (attnum) WHERE attrelid = relation ORDER BY position);
END
$$;

-- As SQL, some quoted columns of a row: r.x, since (r).x would mean a column r if there is one.
CREATE OR REPLACE FUNCTION archiver.fields(of_row text, names text[]) RETURNS text LANGUAGE sql STABLE
RETURN of_row || '.' || array_to_string(names, ', ' || of_row || '.');

-- A foreign key as SQL, as it would be from columns with these quoted names.
CREATE OR REPLACE FUNCTION archiver.key_definition(the_constraint oid, names text[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    actions text[] := ARRAY['NO ACTION', 'RESTRICT', 'CASCADE', 'SET NULL', 'SET DEFAULT'];
BEGIN
    RETURN (SELECT concat(
        format('FOREIGN KEY (%s) REFERENCES %s (%s)', array_to_string(names, ', '), confrelid::regclass,
               array_to_string(archiver.column_names(confrelid, confkey), ', ')),
        CASE confmatchtype WHEN 'f' THEN ' MATCH FULL' END,
        ' ON UPDATE ', actions[strpos('arcnd', confupdtype::text)],
        ' ON DELETE ', actions[strpos('arcnd', confdeltype::text)],
        (SELECT ' (' || string_agg(names[array_position(conkey, n)], ', ') || ')' FROM unnest(confdelsetcols) AS n),
        CASE WHEN condeferrable THEN ' DEFERRABLE' END, CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END)
        FROM pg_constraint WHERE oid = the_constraint);
END
$$;

-- The real foreign keys from a table. For one to a partitioned table, PostgreSQL adds a constraint
-- for each partition of that; those are left out.
CREATE OR REPLACE FUNCTION archiver.real_keys(relation regclass)
RETURNS TABLE (oid oid, name text, names text[], definition text, valid boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT k.oid, k.conname::text, n.names, archiver.key_definition(k.oid, n.names), k.convalidated
    FROM pg_constraint k, archiver.column_names(k.conrelid, k.conkey) AS n (names)
    WHERE k.conrelid = relation AND k.contype = 'f' AND NOT EXISTS (
        SELECT FROM pg_constraint above WHERE above.oid = k.conparentid AND above.conrelid = k.conrelid);
END
$$;

-- The keys that are kept, in today's names, quoted. One that has lost a column or its referenced
-- table is left out, as PostgreSQL would have dropped a real one.
CREATE OR REPLACE VIEW archiver.kept_keys AS
SELECT k.id, k.parent, c.oid AS model, c.conname::text AS name, own.names,
       c.confrelid::regclass AS referenced, other.names AS referenced_names, other.types, other.operators,
       c.confdeltype AS on_delete, c.confupdtype AS on_update, c.confmatchtype = 'f' AS match_full,
       c.condeferrable AS is_deferrable, c.condeferred AS initially_deferred,
       ARRAY(SELECT own.names[array_position(c.conkey, n)]
             FROM unnest(coalesce(c.confdelsetcols, c.conkey)) AS n) AS nulled_on_delete
FROM archiver.foreign_keys k
JOIN pg_catalog.pg_constraint c
  ON c.conrelid = to_regclass('archiver.key_' || k.id) AND c.contype = 'f' AND c.conparentid = 0,
LATERAL (SELECT array_agg(quote_ident(ids.name) ORDER BY array_position(k.columns, ids.id)) AS names
         FROM archiver.column_ids(k.parent) AS ids
         WHERE ids.id = ANY (k.columns) AND ids.name IS NOT NULL) AS own,
LATERAL (SELECT array_agg(quote_ident(a.attname) ORDER BY position) AS names,
                array_agg(format_type(coalesce(nullif(t.typbasetype, 0), t.oid), -1) ORDER BY position) AS types,
                array_agg(format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
                          ORDER BY position) AS operators
         FROM unnest(c.confkey, c.conpfeqop) WITH ORDINALITY AS pair (number, operator, position)
         JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (c.confrelid, pair.number)
         JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
         JOIN pg_catalog.pg_operator o ON o.oid = pair.operator) AS other
WHERE cardinality(own.names) = cardinality(k.columns);

-- Those that the partition with a given bound is to have; with an empty bound, the parent's.
CREATE OR REPLACE FUNCTION archiver.keys_for(the_parent regclass, the_bound text)
RETURNS TABLE (id text, name text, names text[], referenced regclass, definition text, valid boolean, comment text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT ON (k.id) k.id, h.name, k.names, k.referenced, archiver.key_definition(k.model, k.names),
           h.valid, h.comment
    FROM archiver.kept_keys k JOIN archiver.key_holders h ON h.key = k.id
    WHERE k.parent = the_parent AND h.bound IN ('', the_bound)
    ORDER BY k.id, h.bound DESC;
END
$$;

-- Keep the real keys of `source` for the partition with a bound or, if that is empty, for all.
CREATE OR REPLACE PROCEDURE archiver.keep_keys(the_parent regclass, source regclass, the_bound text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    original record;
    key_id text;
    model text;
BEGIN
    FOR original IN SELECT * FROM archiver.real_keys(source) JOIN pg_constraint USING (oid) LOOP
        SELECT id INTO key_id FROM archiver.kept_keys k
        WHERE parent = the_parent AND archiver.key_definition(k.model, k.names) = original.definition;
        IF NOT FOUND THEN
            key_id := left(md5(gen_random_uuid()::text), 10);
            model := 'archiver.key_' || key_id;
            CALL archiver.track(the_parent);
            INSERT INTO archiver.foreign_keys
            SELECT key_id, the_parent, array_agg(id ORDER BY array_position(original.names, quote_ident(name)))
            FROM archiver.column_ids(the_parent) WHERE quote_ident(name) = ANY (original.names);
            EXECUTE format('CREATE TABLE %s (%s, CONSTRAINT %I %s)', model, (
                SELECT string_agg(format('%s %s %s', name, format_type(atttypid, atttypmod),
                                         'COLLATE ' || nullif(attcollation, 0)::regcollation::text), ', ')
                FROM unnest(original.names, original.confkey) AS pair (name, number)
                JOIN pg_attribute ON (attrelid, attnum) = (original.confrelid, number)),
                original.name, original.definition);
            CALL archiver.revoke_all(model::regclass);
            -- It is empty, and must stop neither a pg_dump nor a TRUNCATE ... CASCADE.
            EXECUTE format('GRANT SELECT, TRUNCATE ON %s TO PUBLIC; COMMENT ON TABLE %1$s IS %L', model,
                           'archiver: stands for a foreign key that the partitions of a table have');
        END IF;
        INSERT INTO archiver.key_holders
        VALUES (key_id, the_bound, original.name, original.valid, obj_description(original.oid, 'pg_constraint'))
        ON CONFLICT DO NOTHING;
    END LOOP;
END
$$;

-- Drop the real keys of a table: all, or those with one definition.
CREATE OR REPLACE PROCEDURE archiver.drop_real_keys(relation regclass, only_definition text DEFAULT NULL)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_name text;
BEGIN
    FOR key_name IN
        SELECT name FROM archiver.real_keys(relation) WHERE definition = coalesce(only_definition, definition)
    LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', relation, key_name);
    END LOOP;
END
$$;

-- Give a local partition the kept keys that it lacks. If it has rows, they are NOT VALID for now.
CREATE OR REPLACE PROCEDURE archiver.give_real_keys(the_parent regclass, relation regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT k.* FROM pg_class, archiver.keys_for(the_parent, pg_get_expr(relpartbound, 0)) AS k
        WHERE oid = coalesce((SELECT inhparent FROM pg_inherits  -- a container's bound holds for its local part
                              WHERE inhrelid = relation AND archiver.foreign_part(inhparent) IS NOT NULL), relation)
          AND definition NOT IN (SELECT definition FROM archiver.real_keys(relation))
    LOOP
        IF EXISTS (SELECT FROM pg_constraint WHERE conrelid = relation AND conname = wanted.name) THEN
            wanted.name := left(wanted.name, 20) || '_' || wanted.id;
        END IF;
        EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I %s %s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %5$L',
                       relation, wanted.name, wanted.definition,
                       CASE WHEN NOT wanted.valid OR pg_relation_size(relation) > 0 THEN 'NOT VALID' END,
                       wanted.comment);
    END LOOP;
END
$$;

-- Call this in any transaction that changes which archived rows a key has to look at. It waits for
-- those who are changing referenced rows, and makes those with an older snapshot fail.
CREATE OR REPLACE PROCEDURE archiver.lock_keys(the_parent regclass, the_bound text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN SELECT * FROM archiver.keys_for(the_parent, the_bound) LOOP
        EXECUTE format('LOCK ONLY %s IN SHARE ROW EXCLUSIVE MODE', wanted.referenced);
        UPDATE archiver.foreign_keys SET parent = parent WHERE id = wanted.id;
    END LOOP;
END
$$;

-- Have triggers enforce the kept keys of an archived partition, once the journal knows it.
CREATE OR REPLACE PROCEDURE archiver.give_key_triggers(relation regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    archived archiver.copies;
    key archiver.kept_keys;
    trigger text;
BEGIN
    relation := coalesce(archiver.foreign_part(relation), relation);
    SELECT c.* INTO STRICT archived FROM archiver.copies c, pg_foreign_table
    WHERE ftrelid = relation AND 'table_name=' || c.name = ANY (ftoptions);
    CALL archiver.lock_keys(archived.parent, archived.bound);
    FOR key IN
        SELECT * FROM archiver.kept_keys
        WHERE id IN (SELECT id FROM archiver.keys_for(archived.parent, archived.bound))
    LOOP
        trigger := 'archiver_key_' || key.id;
        PERFORM archiver.reference_requests(relation);
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER %I AFTER INSERT %s ON %s FOR EACH ROW'
            ' EXECUTE FUNCTION archiver.on_referring_row(%L)',
            trigger, CASE WHEN archived.layout <> 'columnar' THEN 'OR UPDATE' END, relation, key.id);
        IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = key.referenced AND tgname = trigger || '_d') THEN
            EXECUTE format(
                'CREATE TRIGGER %1$s_d AFTER DELETE ON %2$s REFERENCING OLD TABLE AS archiver_deleted %3$s;'
                'CREATE TRIGGER %1$s_t BEFORE TRUNCATE ON %2$s %3$s;'
                -- As for a real key, an equal value that looks different, 1.00 for 1.0, is a change.
                'CREATE TRIGGER %1$s_u AFTER UPDATE ON %2$s FOR EACH ROW'
                ' WHEN (record_image_ne(ROW(%4$s), ROW(%5$s))) %3$s',
                trigger, key.referenced, format('EXECUTE FUNCTION archiver.on_referenced_rows(%L)', key.id),
                archiver.fields('old', key.referenced_names), archiver.fields('new', key.referenced_names));
        END IF;
    END LOOP;
END
$$;

-- What is left to do about a parent's kept keys, in this order. `relation` is what that must lock.
--   give      a local partition lacks a real key
--   validate  it has one that is NOT VALID, and should be valid
--   release   a partition's own key need not be kept: it is local again, or gone for good
--   unhook    a key's triggers remain, though no archived table has the key
--   forget    nothing holds a key any more
CREATE OR REPLACE FUNCTION archiver.key_chores(the_parent regclass)
RETURNS TABLE (kind text, relation regclass, statement text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM archiver.foreign_keys) THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH unsettled AS (
        SELECT c.oid::regclass AS partition, child_bound AS bound, wanted.id, present.name
        FROM archiver.leaves(the_parent) JOIN pg_class c ON c.oid = leaf,
             archiver.keys_for(the_parent, child_bound) AS wanted
        LEFT JOIN LATERAL archiver.real_keys(c.oid) AS present USING (definition)
        WHERE c.relkind = 'r'
          AND (present.name IS NULL OR wanted.valid AND NOT present.valid)
    ), holders AS (
        SELECT h.key, h.bound, EXISTS (SELECT FROM archiver.copies c
                                       WHERE c.parent = k.parent AND h.bound IN ('', c.bound)) AS is_away
        FROM archiver.key_holders h JOIN archiver.kept_keys k ON k.id = h.key
    )
    SELECT DISTINCT 'give', partition, format('CALL archiver.give_real_keys(%L, %L)', the_parent, partition)
    FROM unsettled WHERE name IS NULL
    UNION ALL
    SELECT 'validate', partition, format('ALTER TABLE %s VALIDATE CONSTRAINT %I', partition, name)
    FROM unsettled WHERE name IS NOT NULL
    UNION ALL
    SELECT 'release', 'archiver.key_holders',
           format('DELETE FROM archiver.key_holders WHERE (key, bound) = (%L, %L)', h.key, h.bound)
    FROM holders h JOIN archiver.foreign_keys k ON k.id = h.key
    WHERE k.parent = the_parent AND h.bound <> '' AND NOT is_away
      AND (h.key, h.bound) NOT IN (SELECT id, bound FROM unsettled)
    UNION ALL  -- these two also for the keys of a parent that has been dropped
    SELECT 'unhook', tgrelid::regclass, format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
    FROM archiver.foreign_keys k JOIN pg_trigger ON starts_with(tgname, 'archiver_key_' || k.id)
    WHERE (k.parent = the_parent OR NOT EXISTS (SELECT FROM pg_class WHERE oid = k.parent))
      AND k.id NOT IN (SELECT key FROM holders WHERE is_away)
    UNION ALL
    SELECT 'forget', 'archiver.key_holders',
           format('DROP TABLE IF EXISTS archiver.key_%s; DELETE FROM archiver.foreign_keys WHERE id = %1$L', k.id)
    FROM archiver.foreign_keys k
    WHERE (k.parent = the_parent OR NOT EXISTS (SELECT FROM pg_class WHERE oid = k.parent))
      AND k.id NOT IN (SELECT key FROM holders);
END
$$;

-- For the operator, in place of ALTER TABLE ... DROP CONSTRAINT on the parent.
CREATE OR REPLACE PROCEDURE archiver.drop_foreign_key(the_parent regclass, key_name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key archiver.kept_keys;
    definition text;
    partition regclass;
    trigger record;
BEGIN
    SELECT k.* INTO key FROM archiver.kept_keys k JOIN archiver.key_holders h ON h.key = k.id
    WHERE k.parent = the_parent AND h.name = key_name;
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('archiver keeps no foreign key %I for %s', key_name, the_parent);
    END IF;
    definition := archiver.key_definition(key.model, key.names);
    FOR partition IN SELECT leaf FROM archiver.leaves(the_parent) LOOP
        CALL archiver.drop_real_keys(partition, definition);
    END LOOP;
    FOR trigger IN SELECT * FROM pg_trigger WHERE starts_with(tgname, 'archiver_key_' || key.id) LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', trigger.tgname, trigger.tgrelid::regclass);
    END LOOP;
    EXECUTE format('DROP TABLE archiver.key_%s', key.id);
    DELETE FROM archiver.foreign_keys WHERE id = key.id;
END
$$
