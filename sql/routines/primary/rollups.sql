-- Keeping rollups exactly as readable as their parent, and the arithmetic of their means.

-- Who should be able to read a rollup or its parts: all of it, or where `name` is set that column.
CREATE OR REPLACE FUNCTION archiver.rollup_readers(rollup archiver.rollups)
RETURNS TABLE (grantee oid, name text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT acl.grantee, lists.name
    FROM pg_class p, LATERAL (
        SELECT NULL, coalesce(p.relacl, acldefault('r', p.relowner))
        UNION ALL
        SELECT field ->> 'name', attacl
        FROM archiver.column_ids(p.oid) AS ids
        JOIN pg_attribute ON attrelid = p.oid AND attnum = ids.number AND NOT attisdropped
        JOIN jsonb_array_elements(rollup.fields) AS field ON (field ->> 'id')::integer = ids.id
        WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = p.oid AND attacl IS NOT NULL)
    ) AS lists (name, items), aclexplode(lists.items) AS acl
    WHERE p.oid = rollup.parent AND acl.privilege_type = 'SELECT'
      AND (NOT p.relrowsecurity OR acl.grantee = p.relowner
           OR acl.grantee IN (SELECT oid FROM pg_roles WHERE rolbypassrls))
$$;

-- The statements, in order, that give a parent's rollups its readers, row security and owner.
CREATE OR REPLACE FUNCTION archiver.rollup_access(the_parent regclass) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    it record;
    wanted text[];
    present text[];
    giving text := 'GRANT %s%s ON %s TO %s';
BEGIN
    FOR it IN
        SELECT r AS rollup, c.oid::regclass AS relation, c.oid = r.relation AS is_rollup, c.relacl,
               c.relowner, c.relrowsecurity, p.relowner AS parents_owner, p.relrowsecurity AS hides_rows
        FROM archiver.rollups r JOIN pg_class p ON p.oid = r.parent
        JOIN pg_class c ON c.oid IN (r.relation, to_regclass('archiver.rollup_' || r.id))
        WHERE r.parent = the_parent
    LOOP
        wanted := ARRAY(
            SELECT DISTINCT format(giving, 'SELECT', ' (' || quote_ident(name) || ')', it.relation,
                                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM archiver.rollup_readers(it.rollup)
            WHERE grantee <> it.relowner
              AND CASE WHEN it.is_rollup THEN grantee <> it.parents_owner ELSE name IS NULL END
            ORDER BY 1);
        present := ARRAY(
            SELECT DISTINCT format(giving, privilege_type, ' (' || quote_ident(name) || ')', it.relation,
                                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
                            || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
            FROM (SELECT NULL, it.relacl UNION ALL
                  SELECT attname::text, attacl FROM pg_attribute
                  WHERE attrelid = it.relation AND NOT attisdropped) AS lists (name, items),
                 aclexplode(items)
            WHERE grantee <> it.relowner ORDER BY 1);
        IF wanted <> present THEN
            RETURN NEXT format('CALL archiver.revoke_all(%L)', it.relation);
            RETURN QUERY SELECT unnest(wanted);
        END IF;
        -- With no policy, this hides every row even from pg_read_all_data.
        IF it.is_rollup AND it.relrowsecurity <> it.hides_rows THEN
            RETURN NEXT format('ALTER TABLE %s %s ROW LEVEL SECURITY', it.relation,
                               CASE WHEN it.hides_rows THEN 'ENABLE' ELSE 'DISABLE' END);
        END IF;
        IF it.is_rollup AND it.relowner <> it.parents_owner THEN
            RETURN NEXT format('ALTER TABLE %s OWNER TO %s', it.relation, it.parents_owner::regrole);
        END IF;
    END LOOP;
END
$$;

-- Run them. For the event trigger, `lenient` lets the application's own statement succeed regardless.
CREATE OR REPLACE PROCEDURE archiver.share_rollups(the_parent regclass, lenient boolean DEFAULT false)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    following text := current_setting('archiver.following', true);
    statement text;
BEGIN
    PERFORM set_config('archiver.following', 'on', true);
    FOREACH statement IN ARRAY ARRAY(SELECT archiver.rollup_access(the_parent)) LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN OTHERS THEN
            IF NOT lenient THEN
                RAISE;
            END IF;
            RAISE WARNING 'the rollups of % have not followed its privileges: %', the_parent, SQLERRM
                USING HINT = 'Run `archiver init --primary-admin DSN`, and then `archiver run`.';
        END;
    END LOOP;
    PERFORM set_config('archiver.following', coalesce(following, ''), true);
END
$$;

-- The event trigger. PostgreSQL does not say what a GRANT or a REVOKE was about.
CREATE OR REPLACE FUNCTION archiver.follow_privileges() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    the_parent regclass;
BEGIN
    IF current_setting('archiver.following', true) = 'on' THEN
        RETURN;  -- our own statement
    END IF;
    FOR the_parent IN
        SELECT DISTINCT parent FROM archiver.rollups
        WHERE TG_TAG <> 'ALTER TABLE'
           OR ARRAY[parent, relation]::oid[] && ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands())
    LOOP
        CALL archiver.share_rollups(the_parent, lenient => true);
    END LOOP;
END
$$;

-- Forget the rollups of parents that have been dropped. The tables themselves stay.
CREATE OR REPLACE PROCEDURE archiver.prune_rollups()
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    orphan text;
BEGIN
    FOR orphan IN DELETE FROM archiver.rollups WHERE parent NOT IN (SELECT oid FROM pg_class) RETURNING id LOOP
        EXECUTE format('DROP TABLE IF EXISTS archiver.%I', 'rollup_' || orphan);
    END LOOP;
    DELETE FROM archiver.rolled
    WHERE parent NOT IN (SELECT parent FROM archiver.rollups)
       OR is_fallback AND relation NOT IN (SELECT inhrelid FROM pg_inherits);
    CALL archiver.prune_touched();
END
$$;

-- The mean of floats as avg() gives it, and also where their sum or the mean is out of range.
CREATE OR REPLACE FUNCTION archiver.float_mean(total numeric, n numeric) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN CASE
    WHEN abs(total) BETWEEN 1e-290 AND 1e308 THEN total::float8 / n::float8
    WHEN abs(total) < n * 5e-324 THEN 0
    ELSE (total / n)::float8 END;

REVOKE ALL ON ROUTINE archiver.rollup_readers, archiver.rollup_access, archiver.share_rollups,
    archiver.follow_privileges, archiver.prune_rollups FROM PUBLIC
