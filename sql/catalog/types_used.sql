-- The types behind a table's columns that are not built in, the most deeply nested first.
SELECT t.oid::regtype::text
FROM pg_attribute, archiver.types_within(atttypid) AS used JOIN pg_type t USING (oid)
WHERE attrelid = {table}::regclass AND attnum > 0 AND NOT attisdropped
  AND NOT (t.typelem <> 0 AND t.typlen = -1 AND t.typtype = 'b')  -- an array comes with its element
  AND (t.typnamespace <> 'pg_catalog'::regnamespace
       OR t.typsend = 0 OR t.typname LIKE 'reg%')  -- which preflight refuses
GROUP BY t.oid
ORDER BY max(depth) DESC, 1
