-- Format 1 logged the text of each row that the application wrote. Keep only its hash.
WITH taken AS (DELETE FROM {schema}.log WHERE tag = {tag} RETURNING sign, image, at)
INSERT INTO {schema}.writes
SELECT {tag}, archiver_sign, {hash}, archiver_at
FROM (SELECT taken.sign AS archiver_sign, taken.at AS archiver_at, logged.*
      FROM taken, unnest(ARRAY[taken.image::{type}]) AS logged) AS decoded
