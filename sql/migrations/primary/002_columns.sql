-- A parent as we last saw it.
CREATE TABLE archiver.parents (
    parent regclass PRIMARY KEY,
    oid oid NOT NULL,         -- differs from `parent` once a dump has been restored
    witnesses jsonb NOT NULL  -- the file of each local partition, by its oid
);

-- An id for each column of a parent. Unlike its name and its number, it never changes.
CREATE TABLE archiver.columns (
    parent regclass,
    id integer,
    number smallint,
    name text,      -- NULL once it has been dropped
    type text,
    initial jsonb,  -- what ADD COLUMN gave the rows that existed; SQL NULL if that is not known
    PRIMARY KEY (parent, id)
);

-- How the archived table stores each column: see `noted`. NULL until it has been upgraded.
ALTER TABLE archiver.copies ADD stored jsonb;
CREATE INDEX ON archiver.copies (name);

-- A partition that is older than every move, and was never rewritten, saw each later ADD COLUMN.
INSERT INTO archiver.parents
SELECT parent, min((home #>> ARRAY['names', 'oid'])::bigint), coalesce((
    SELECT jsonb_object_agg(c.oid, c.relfilenode)
    FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
    WHERE i.inhparent = parent AND c.relkind = 'r' AND c.relfilenode = c.oid AND c.oid < (
        SELECT min(inhrelid) FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid
        WHERE inhparent = parent)), jsonb_build_object())
FROM archiver.copies GROUP BY parent;

-- The first ids are the columns' numbers, which format 1 saved. Those that it saved before a dump
-- was restored are found again by name or, if renamed, by position.
CREATE FUNCTION pg_temp.renumbered(document jsonb, parent regclass) RETURNS jsonb LANGUAGE sql RETURN
CASE WHEN (document #>> ARRAY['names', 'oid'])::oid = parent THEN document
ELSE jsonb_set(document, ARRAY['names', 'numbers'], (
    SELECT jsonb_object_agg(key, coalesce(
        (SELECT attnum FROM pg_attribute WHERE attrelid = parent AND attname = key),
        (SELECT attnum FROM pg_attribute WHERE attrelid = parent AND attnum = position
            AND NOT document #> ARRAY['names', 'numbers'] ? attname), 0))
    FROM (SELECT key, rank() OVER (ORDER BY value) AS position
          FROM jsonb_each(document #> ARRAY['names', 'numbers'])) AS saved)) END;
UPDATE archiver.copies
SET home = pg_temp.renumbered(home, parent), parked = pg_temp.renumbered(parked, parent);
UPDATE archiver.moved_keys SET keys = pg_temp.renumbered(keys, parent);
DROP FUNCTION pg_temp.renumbered
