WITH moved AS (DELETE FROM {source} WHERE {inside} RETURNING {columns})
INSERT INTO {to} ({columns}) SELECT * FROM moved
