INSERT INTO pg_temp.archiver_matches
SELECT {first} + row_number() OVER () - 1, {place}, archiver_hash, {time}
FROM ({rows}) AS {alias}
WHERE (
    {condition}
)
