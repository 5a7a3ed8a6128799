-- The columns of an archived table that have not been dropped.
SELECT c.stored, c.name, format_type(a.atttypid, a.atttypmod) AS type
FROM {schema}.columns c
JOIN pg_attribute a ON a.attrelid = {schema}.row_table(c.tag) AND a.attname = c.stored::name
WHERE c.tag = {tag} AND c.name IS NOT NULL
ORDER BY a.attnum
