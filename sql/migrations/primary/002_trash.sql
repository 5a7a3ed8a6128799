-- Local partitions that have been dropped. The rows of each are in archiver.trash_ID.
CREATE TABLE archiver.trash (
    id text PRIMARY KEY,
    parent regclass NOT NULL,
    bound text NOT NULL,
    home jsonb NOT NULL,        -- the partition that it was
    witnesses text[] NOT NULL,  -- see sql/trash/witnesses.sql
    purge_at timestamptz NOT NULL
)
