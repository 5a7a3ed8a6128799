WITH moved AS (DELETE FROM {default} WHERE {inside} RETURNING {columns})
INSERT INTO {to} ({columns}) SELECT * FROM moved
