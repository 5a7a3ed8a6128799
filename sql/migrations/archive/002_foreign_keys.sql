-- Which transactions have written rows that refer to which keys: see routines/archive/references.sql.
-- It matters only to open snapshots, which do not survive a crash either.
CREATE UNLOGGED TABLE {schema}.referrers (
    key int8range NOT NULL,     -- one hash
    writers int8range NOT NULL,  -- one transaction ID
    EXCLUDE USING gist (key WITH &&, writers WITH &&)
);

CREATE VIEW {schema}.reference_requests AS
SELECT NULL::text AS request, NULL::bigint[] AS keys WHERE false;

-- For each foreign key, the stored columns that an UPDATE of a columnar table must not change.
ALTER TABLE {schema}.contents ADD referring jsonb
