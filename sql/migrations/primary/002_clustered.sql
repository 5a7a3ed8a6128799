-- What clustered partitions were while they were hot. A row counts only while the partition of
-- its bound is clustered, and outlives a stay in the trash.
CREATE TABLE archiver.clustered (
    parent regclass NOT NULL,
    bound text NOT NULL,
    home jsonb NOT NULL,       -- the hot partition, for restore
    shed text[] NOT NULL,      -- the indexes of `home` that it does without
    keep_indexes text NOT NULL,  -- the setting that they follow
    original_bytes bigint,
    apparent_bytes bigint,     -- when disk_bytes was measured
    disk_bytes bigint,
    PRIMARY KEY (parent, bound)
)
