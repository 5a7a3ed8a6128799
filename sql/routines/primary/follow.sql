-- Carrying a migration to the archive, in the migration's own transaction.

-- The foreign table, made if need be, that takes requests to the view `remote` on the archive behind
-- a partition. It is on that partition's own foreign server, and so goes through the connection and
-- remote transaction of the application.
CREATE OR REPLACE FUNCTION archiver.request_table(relation regclass, prefix text, columns text, remote text)
RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    server name := (SELECT srvname FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
                    WHERE ftrelid = relation);
    requests text := format('archiver.%I', prefix || left(md5(server), 8));
BEGIN
    IF to_regclass(requests) IS NULL THEN
        EXECUTE format('CREATE FOREIGN TABLE %s (%s) SERVER %I OPTIONS (schema_name %L, table_name %L)',
                       requests, columns, server, (SELECT namespace FROM archiver.installation), remote);
        CALL archiver.revoke_all(requests::regclass);
    END IF;
    RETURN requests;
END
$$;

-- Have the archive behind a foreign table carry out a request.
CREATE OR REPLACE PROCEDURE archiver.send(relation regclass, tag text, request jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    CALL archiver.refuse_copy();  -- `follow` treats this error like an archive that is down
    EXECUTE format('INSERT INTO %s VALUES ($1, $2)',
                   archiver.request_table(relation, 'requests_', 'tag text, request jsonb', 'requests'))
    USING tag, request;
END
$$;

-- Point each column of a foreign table at its stored column or, while that lacks the right values,
-- at one that does not exist and whose name says why.
CREATE OR REPLACE PROCEDURE archiver.map_columns(relation regclass, state jsonb, writable boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changes text;
BEGIN
    SELECT string_agg(change, ', ') INTO changes FROM (
        SELECT format('ALTER %I OPTIONS (%s column_name %L)', attname,
                      CASE WHEN attfdwoptions IS NULL THEN 'ADD' ELSE 'SET' END, remote)
        FROM jsonb_each(state -> 'columns')
        JOIN pg_attribute ON attrelid = relation AND attname = value #>> ARRAY['definition', 'name'],
        LATERAL (SELECT CASE
            WHEN value ? 'initial' OR jsonb_path_exists(value, '$.steps[*] ? (@.kind != "readable")')
            THEN concat('run `archiver sync` to get ', attname)::name::text ELSE value ->> 'stored' END) AS r (remote)
        WHERE attfdwoptions IS DISTINCT FROM ARRAY['column_name=' || remote]
        UNION ALL
        SELECT CASE WHEN writable THEN 'OPTIONS (DROP updatable)' ELSE 'OPTIONS (ADD updatable ''false'')' END
        FROM pg_foreign_table WHERE ftrelid = relation AND ('updatable=false' = ANY (ftoptions)) = writable
    ) AS each (change);
    IF changes IS NOT NULL THEN
        EXECUTE format('ALTER FOREIGN TABLE %s %s', relation, changes);
    END IF;
END
$$;

-- Bring one archived table up to date, as far as that takes no rewrite. `relation` is its foreign
-- table, its stand-in, or in the trash its parent. `zone` is given only by a migration, which may
-- leave for later what needs no validation. Returns false if the archive is down.
CREATE OR REPLACE FUNCTION archiver.follow(
    archived_id text, relation regclass, validate boolean, reachable boolean DEFAULT true,
    zone text DEFAULT NULL, present jsonb DEFAULT NULL, schema_hash text DEFAULT NULL)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    archived archiver.copies := (SELECT c FROM archiver.copies c WHERE id = archived_id);
    state jsonb := archiver.noted(archived.stored, archived.parent, relation, zone, present);
    writable boolean := (SELECT 'updatable=false' <> ALL (ftoptions) FROM pg_foreign_table WHERE ftrelid = relation);
    linked boolean := writable IS NOT NULL;
    untested text[] := archiver.unvalidated(state);
    request jsonb;
    behind boolean := true;
BEGIN
    IF relation <> archived.parent THEN  -- the trash holds no migration up; `undrop` looks again
        CALL archiver.require_known(state, archived.parent, zone IS NOT NULL);
        request := archiver.request(state, archived.parent);
        behind := state ->> 'sent' IS DISTINCT FROM md5(concat(state -> 'columns', state -> 'rules'));
    END IF;
    IF linked AND reachable AND (behind OR validate AND cardinality(untested) > 0) THEN
        BEGIN
            CALL archiver.send(relation, archived.name, archiver.with_behaviour(request) ||
                jsonb_build_object('validate', CASE WHEN validate THEN untested ELSE ARRAY[]::text[] END));
            state := jsonb_set(state, ARRAY['columns'], (
                SELECT jsonb_object_agg(key, value - 'initial') FROM jsonb_each(state -> 'columns')));
            state := state || jsonb_build_object('sent', md5(concat(state -> 'columns', state -> 'rules')));
            behind := false;
            IF validate THEN
                state := state || jsonb_build_object('validated', (state -> 'validated') || to_jsonb(untested));
                untested := ARRAY[]::text[];
            END IF;
        EXCEPTION WHEN connection_exception OR admin_shutdown OR crash_shutdown OR cannot_connect_now
                       OR read_only_sql_transaction THEN
            IF zone IS NULL THEN
                RAISE;
            END IF;
            reachable := false;
            RAISE WARNING 'archive % has not followed this migration: %', archived.archive, SQLERRM
                USING HINT = '`archiver sync` or the nightly run completes it.';
        END;
    END IF;
    IF validate AND relation <> archived.parent AND cardinality(untested) > 0 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('this migration must be tested on the archived rows of %s, but archive %s is out of reach',
                             archived.parent, archived.archive),
            HINT = 'Try again when it is back and online, or add the constraint as NOT VALID.';
    END IF;
    IF linked THEN
        -- A rule that the archive has not heard of would go unenforced.
        writable := NOT behind OR writable AND archiver.rule_keys(archived.stored) @> archiver.rule_keys(state);
        CALL archiver.map_columns(relation, state, writable);
    END IF;
    UPDATE archiver.copies SET stored = state, shape = CASE
        WHEN behind OR cardinality(untested) > 0 OR jsonb_path_exists(state, '$.columns.*.steps[*]') THEN ''
        ELSE coalesce(schema_hash, archiver.schema_hash(archived.parent)) END
    WHERE id = archived_id;
    RETURN reachable;
END
$$;

-- A request, with the behaviour of the collations of the columns that it adds.
CREATE OR REPLACE FUNCTION archiver.with_behaviour(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN request || jsonb_build_object('collations', (
        SELECT jsonb_object_agg(name, archiver.collation_behaviour(name::regcollation))
        FROM jsonb_array_elements_text(jsonb_path_query_array(
            request, '$.columns[*] ? (exists(@.initial)).storage.collation ? (@ != null)')) AS name));
END
$$;

-- The event trigger. It takes nothing from its caller: it only makes the archived tables of a
-- parent match the catalog, which only that parent's owner can change.
CREATE OR REPLACE FUNCTION archiver.follow_migration() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    altered oid[] := ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass);
    above oid[] := ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = ANY (altered));
    the_parent regclass;
    archived record;
    present jsonb;
    schema_hash text;
    down text[] := ARRAY[]::text[];
BEGIN
    -- The link reaches every archived table, and takes requests; an owner must reach only their own.
    IF NOT pg_has_role(session_user, current_user, 'MEMBER')
       AND EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = ANY (altered)) THEN
        CALL archiver.refuse_repointing(altered);
    END IF;
    IF current_setting('archiver.following', true) = 'on' THEN
        RETURN;  -- our own statement
    END IF;
    FOR the_parent IN
        SELECT parent FROM archiver.parents
        WHERE parent::oid = ANY (altered || above || ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = ANY (above)))
           OR TG_TAG = 'ALTER TYPE' AND EXISTS (
               SELECT FROM pg_attribute, archiver.types_within(atttypid) AS used
               WHERE attrelid = parent AND atttypid >= 16384
                 AND used.oid IN (SELECT objid FROM pg_event_trigger_ddl_commands()
                                  UNION SELECT reltype FROM pg_class WHERE oid = ANY (altered)))
    LOOP
        PERFORM set_config('archiver.following', 'on', true);
        -- In an old snapshot, this fails rather than miss a partition that has been archived since.
        PERFORM FROM archiver.parents WHERE parent = the_parent FOR UPDATE;
        CALL archiver.track(the_parent, true);
        present := archiver.present_columns(the_parent);
        schema_hash := archiver.schema_hash(the_parent);
        FOR archived IN
            SELECT c.id, c.archive, r.relation
            FROM archiver.copies c
            LEFT JOIN (SELECT ftrelid, child, option_value
                       FROM archiver.leaves(the_parent) JOIN pg_foreign_table ON ftrelid = leaf,
                            pg_options_to_table(ftoptions)
                       WHERE option_name = 'table_name') AS f ON option_value = c.name,
            LATERAL (SELECT coalesce(f.ftrelid, c.stand_in, the_parent)) AS r (relation)
            WHERE c.parent = the_parent AND c.stored IS NOT NULL
              AND (c.shape <> schema_hash OR relation <> the_parent AND ARRAY[relation::oid, f.child] && altered)
            ORDER BY c.id
        LOOP
            IF NOT archiver.follow(archived.id, archived.relation, true, archived.archive <> ALL (down),
                                   current_setting('TimeZone'), present, schema_hash) THEN
                down := down || archived.archive;
            END IF;
        END LOOP;
        PERFORM set_config('archiver.following', '', true);
    END LOOP;
END
$$;

-- Raise if one of some altered foreign tables now leads to an archived table that is not its owner's.
CREATE OR REPLACE PROCEDURE archiver.refuse_repointing(altered oid[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stray regclass := (
        SELECT min(ftrelid)
        FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver JOIN pg_class f ON f.oid = ftrelid
        WHERE ftrelid = ANY (altered) AND srvtype = 'archiver' AND NOT EXISTS (
            SELECT FROM archiver.copies c JOIN pg_class p ON p.oid = c.parent, archiver.installation i
            WHERE ftoptions @> ARRAY['schema_name=' || i.namespace, 'table_name=' || c.name]
              AND (p.relowner = f.relowner OR p.oid = pg_partition_root(ftrelid))));
BEGIN
    IF stray IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('%s must lead to an archived table of a parent that you own', stray);
    END IF;
END
$$;

REVOKE ALL ON FUNCTION archiver.follow_migration() FROM PUBLIC
