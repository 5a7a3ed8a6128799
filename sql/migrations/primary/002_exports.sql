-- The state in which an archived table was last exported to `export_to`: see export/stamps.py.
ALTER TABLE archiver.copies ADD exported text;

-- For a local table that took the place of another, the first that held the same partition.
CREATE TABLE archiver.lineage (
    relation oid PRIMARY KEY,
    first oid NOT NULL
)
