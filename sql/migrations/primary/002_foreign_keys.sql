-- Foreign keys that a parent or an archived partition cannot have itself. Each is a real constraint
-- on the empty table archiver.key_ID, so PostgreSQL carries its referenced side through renames and
-- dumps, and refuses to drop what it refers to.
CREATE TABLE archiver.foreign_keys (
    id text PRIMARY KEY,
    parent regclass NOT NULL,
    columns integer[] NOT NULL  -- the referring ones, by their ids in archiver.columns
);

-- Whose key it is, and what it was called there.
CREATE TABLE archiver.key_holders (
    key text REFERENCES archiver.foreign_keys ON DELETE CASCADE,
    bound text,  -- of one partition; empty for a key that was moved off the parent, which all have
    name text NOT NULL,
    valid boolean NOT NULL,
    comment text,
    PRIMARY KEY (key, bound)
);

-- The checks of deferrable keys that open transactions still owe.
CREATE UNLOGGED TABLE archiver.key_checks (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    key text NOT NULL,
    relation regclass NOT NULL,
    wanted jsonb NOT NULL,
    initially_deferred boolean NOT NULL
)
