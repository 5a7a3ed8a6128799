-- An archived partition may be a container: partitioned by id, with its foreign table for one range
-- and a local default partition for the rest. schema/containers.py makes them.

-- A container's foreign table; NULL for any other relation.
CREATE OR REPLACE FUNCTION archiver.foreign_part(container regclass) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT min(ftrelid) FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid
            JOIN pg_foreign_server s ON s.oid = ftserver JOIN pg_class c ON c.oid = inhparent
            WHERE inhparent = container AND srvtype = 'archiver' AND c.relispartition);
END
$$;

-- A parent's partitions, with the parts of each container in its place.
CREATE OR REPLACE FUNCTION archiver.leaves(the_parent regclass)
RETURNS TABLE (leaf oid, child oid, child_bound text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp ROWS 100 AS $$
BEGIN
    RETURN QUERY
    SELECT coalesce(part.inhrelid, c.oid), c.oid, pg_get_expr(c.relpartbound, 0)
    FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
    LEFT JOIN pg_inherits part ON part.inhparent = CASE
        WHEN c.relkind = 'p' AND archiver.foreign_part(c.oid) IS NOT NULL THEN c.oid END
    WHERE i.inhparent = the_parent;
END
$$;

-- DROP TABLE would take along a partition that someone has added.
CREATE OR REPLACE PROCEDURE archiver.drop_container(container regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stranger regclass := (SELECT min(inhrelid) FROM pg_inherits WHERE inhparent = container);
BEGIN
    IF stranger IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has a partition that is not ours, %s', container, stranger),
            HINT = 'Detach it, and insert its rows into the parent.';
    END IF;
    EXECUTE format('DROP TABLE %s', container);
END
$$
