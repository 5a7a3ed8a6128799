-- Logged as the link's deletes are, so that the table still verifies.
WITH deleted AS (DELETE FROM {relation} WHERE {listed} RETURNING {hash} AS hash)
INSERT INTO {writes} (tag, sign, hash) SELECT {tag}, -1, hash FROM deleted
