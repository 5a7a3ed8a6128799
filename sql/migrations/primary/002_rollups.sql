-- The rollup tables. Each has its parts of buckets in archiver.rollup_ID.
CREATE TABLE archiver.rollups (
    id text PRIMARY KEY,
    parent regclass NOT NULL,
    minutes integer NOT NULL,
    relation regclass NOT NULL,
    given_name text NOT NULL,  -- if the table has another, someone has taken it over
    zone text NOT NULL,
    fields jsonb NOT NULL      -- its columns, each with the id of the parent's that it comes from
);

-- How far each partition has been rolled up. The row outlives the partition.
CREATE TABLE archiver.rolled (
    parent regclass,
    bound text,               -- of a catch-all or the default, whose bounds come and go, the oid
    is_fallback boolean NOT NULL,
    relation oid NOT NULL,
    stamp text NOT NULL,      -- while its tables have this, every write to them has been noted
    watched timestamptz NOT NULL,  -- if it was to a row from before this
    until timestamptz,        -- NULL while nothing of it counts as rolled up
    spans text NOT NULL,      -- a hash of the times before `until` that it answered for
    covers text[] NOT NULL,   -- the rollups and the columns that were filled
    seen jsonb NOT NULL,      -- by hour, how many of the archive's notes have been acted on
    purge_at timestamptz,     -- that of its entry in the trash, once it has been dropped
    final boolean NOT NULL,   -- its rows are gone
    PRIMARY KEY (parent, bound)
)
