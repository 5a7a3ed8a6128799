-- What `partition` called the plain table that it kept, so that it is found after the parent has
-- been renamed. A name, since the oid of a table that was dropped could come to mean another.
CREATE TABLE archiver.unpartitioned (
    parent regclass NOT NULL,
    schema text NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (schema, name, parent)
)
