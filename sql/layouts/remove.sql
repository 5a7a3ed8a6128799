-- Where the rows are that a batch deletes. Exact duplicates are legal, so it takes exactly as many
-- copies of each row as were deleted.
-- The hash allows a hash join whatever is NULL and however many rows share a series and a time.
-- IS NOT DISTINCT FROM keeps the costly image out of that join's key.
WITH doomed AS (
    INSERT INTO pg_temp.archiver_doomed
    SELECT relation, place
    FROM (SELECT t.archiver_relation AS relation, t.archiver_place AS place, -c.archiver_n AS copies,
                 row_number() OVER (PARTITION BY c.archiver_place) AS copy
          FROM (SELECT *, ctid AS archiver_place, {hash} AS archiver_hash
                FROM {changes} WHERE archiver_n < 0) AS c
          JOIN (SELECT *, tableoid AS archiver_relation, ctid AS archiver_place, {hash} AS archiver_hash
                FROM {table} WHERE {within}) AS t
            ON t.archiver_hash = c.archiver_hash AND {match}
           AND {image} IS NOT DISTINCT FROM c.archiver_image) AS found
    WHERE copy <= copies
    RETURNING relation
)
SELECT relation::regclass::text FROM doomed GROUP BY relation
