-- What `build` needs to generate the view and the triggers of an archived table.
ALTER TABLE {schema}.contents
    ADD link_role text,       -- NULL until a table of format 1 has been upgraded
    ADD write_function text,  -- the body of the layout's own trigger, if it has one
    ADD rules jsonb NOT NULL DEFAULT '[]';

CREATE TABLE {schema}.columns (
    tag text NOT NULL REFERENCES {schema}.contents ON DELETE CASCADE,
    stored text NOT NULL,
    name text,           -- on the primary; NULL once it has been dropped there
    hash text NOT NULL,  -- its part of a row's hash, as a template for format()
    added boolean NOT NULL DEFAULT false,  -- after the load
    initial text,        -- what the rows that existed then have in it
    PRIMARY KEY (tag, stored)
);

-- The writes that came through the link, as +1 and -1 of a row's hash.
CREATE TABLE {schema}.writes (
    tag text NOT NULL,
    sign smallint NOT NULL,
    hash bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON {schema}.writes (tag);

-- The primary inserts into this to have an archived table follow a migration.
CREATE VIEW {schema}.requests AS
SELECT NULL::text AS tag, NULL::jsonb AS request, NULL::jsonb AS tests WHERE false
