-- The default of today need not be the one that a column was added with. The local partitions
-- remember that one, until they are rewritten.
WITH added AS (
    SELECT a.attidentity, d.oid AS default_oid, d.adbin
    FROM pg_attribute a
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    WHERE a.attrelid = {parent}::regclass AND a.attname = {column}
), siblings AS (
    SELECT c.oid, c.relfilenode, a.atthasmissing, a.attmissingval
    FROM pg_inherits i
    JOIN pg_class c ON c.oid = i.inhrelid AND c.relkind = 'r'
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = {column}
    WHERE i.inhparent = {parent}::regclass
)
SELECT EXISTS (SELECT FROM siblings WHERE atthasmissing) AS remembered,
       (SELECT array_to_string(attmissingval, '') FROM siblings WHERE atthasmissing LIMIT 1) AS value,
       -- A partition that is older than the default, was never rewritten and remembers nothing.
       bare.added AS added_bare,
       NOT bare.added AND (attidentity <> '' OR EXISTS (
           SELECT FROM regexp_matches(adbin::text, ':funcid (\d+)', 'g') AS call
           JOIN pg_proc p ON p.oid = call[1]::oid WHERE p.provolatile = 'v')) AS volatile
FROM added,
     LATERAL (SELECT EXISTS (SELECT FROM siblings WHERE relfilenode = oid AND oid < default_oid))
         AS bare (added)
