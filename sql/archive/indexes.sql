-- The indexes of some archived tables, oldest first. This takes no lock on them.
SELECT t.relname AS tag, c.relname AS name, i.indisvalid AS valid,
       ARRAY(SELECT attname::text FROM unnest(i.indkey::int2[]) WITH ORDINALITY AS k (number, position)
             JOIN pg_attribute ON (attrelid, attnum) = (t.oid, k.number) ORDER BY position) AS columns
FROM pg_class t
JOIN pg_index i ON i.indrelid = t.oid
JOIN pg_class c ON c.oid = i.indexrelid
WHERE t.relnamespace = {namespace}::regnamespace AND t.relname = ANY ({tags}::name[])
ORDER BY c.oid
