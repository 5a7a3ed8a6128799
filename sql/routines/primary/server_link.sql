-- The primary's end of the link, and the guard that keeps a copy of the primary from writing.

-- A restored dump has other OIDs, a TEMPLATE copy another name, and a base backup on the same host
-- another port. pg_upgrade keeps all three. A base backup on another host is the archive's to tell.
CREATE OR REPLACE FUNCTION archiver.is_copy() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM archiver.installation
        WHERE own_oid = tableoid AND own_database = current_database()
          AND own_port = current_setting('port'));
END
$$;
GRANT EXECUTE ON FUNCTION archiver.is_copy TO PUBLIC;

CREATE OR REPLACE PROCEDURE archiver.refuse_copy()
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF archiver.is_copy() THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'this database is a copy of the primary, and cannot change its archived rows',
            HINT = 'If it has taken the primary''s place, run `archiver init --adopt`.';
    END IF;
END
$$;

-- Give each link a foreign table of the same name, on the archive's view `link`.
CREATE OR REPLACE PROCEDURE archiver.create_link_tables()
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    server name;
BEGIN
    FOR server IN
        SELECT srvname FROM pg_foreign_server
        WHERE srvtype = 'archiver' AND to_regclass(format('archiver.%I', srvname)) IS NULL
    LOOP
        EXECUTE format(
            'CREATE FOREIGN TABLE archiver.%1$I (server text, address inet, may_write boolean, from_copy boolean)'
            ' SERVER %1$I OPTIONS (schema_name %2$L, table_name ''link'')',
            server, (SELECT namespace FROM archiver.installation));
        CALL archiver.revoke_all(format('archiver.%I', server)::regclass);
    END LOOP;
END
$$;

-- It fires only on a copy. An INSERT is refused at its first archived row. A row trigger for UPDATE
-- or DELETE would keep postgres_fdw from sending the statement whole, which the columnar layout
-- needs. So the archive is told whom they come from, and refuses the first row that they change.
CREATE OR REPLACE FUNCTION archiver.guard_copy() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    server name;
BEGIN
    IF TG_OP = 'INSERT' THEN
        CALL archiver.refuse_copy();
        RETURN new;
    END IF;
    FOR server IN
        -- A statement that was pruned to hot partitions has locked no other, and needs no archive.
        SELECT DISTINCT srvname
        FROM pg_locks JOIN pg_foreign_table ON ftrelid = relation JOIN pg_foreign_server s ON s.oid = ftserver
        WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock' AND srvtype = 'archiver'
    LOOP
        EXECUTE format('UPDATE archiver.%I SET from_copy = true', server);
    END LOOP;
    RETURN NULL;
END
$$;

-- The guard's triggers that a parent and its archived partitions should have, and whether they do.
-- None fires for an INSERT into a hot partition.
CREATE OR REPLACE FUNCTION archiver.guards(parent regclass)
RETURNS TABLE (relation regclass, name name, event text, present boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH archived AS (
        SELECT ftrelid, child FROM archiver.leaves(parent) JOIN pg_foreign_table ON ftrelid = leaf
        JOIN pg_foreign_server s ON s.oid = ftserver WHERE srvtype = 'archiver'
    ), wanted (relation, name, event) AS (
        SELECT ftrelid, 'archiver_copy_insert'::name, 'INSERT' FROM archived
        UNION SELECT unnest(ARRAY[ftrelid, child, parent::oid]), 'archiver_copy_change', 'UPDATE OR DELETE' FROM archived)
    SELECT w.relation::regclass, w.name, w.event, EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = w.relation AND tgname = w.name AND tgenabled = 'A')
    FROM wanted w;
END
$$;

-- Add the triggers that are missing, or take the parent's away with its last archived partition.
CREATE OR REPLACE PROCEDURE archiver.guard(parent regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    missing record;
BEGIN
    FOR missing IN SELECT * FROM archiver.guards(parent) WHERE NOT present LOOP
        -- ALWAYS, because scripts that scrub a staging copy often set session_replication_role.
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER %1$I BEFORE %2$s ON %3$s FOR EACH %4$s WHEN (archiver.is_copy())'
            ' EXECUTE FUNCTION archiver.guard_copy(); ALTER TABLE ONLY %3$s ENABLE ALWAYS TRIGGER %1$I',
            missing.name, missing.event, missing.relation,
            CASE missing.event WHEN 'INSERT' THEN 'ROW' ELSE 'STATEMENT' END);
    END LOOP;
    IF NOT EXISTS (SELECT FROM archiver.guards(parent))
       AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = parent AND tgname = 'archiver_copy_change') THEN
        EXECUTE format('DROP TRIGGER archiver_copy_change ON %s', parent);
    END IF;
END
$$;

REVOKE ALL ON ROUTINE archiver.refuse_copy, archiver.create_link_tables, archiver.guard_copy,
    archiver.guards, archiver.guard FROM PUBLIC;
CALL archiver.create_link_tables()
