-- Where some tables, their partitions and their indexes are, unless that is the default.
WITH tables AS (
    SELECT unnest({tables}::oid[]) AS oid
    UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY ({tables}::oid[])
)
SELECT DISTINCT spcname FROM pg_class c JOIN pg_tablespace t ON t.oid = c.reltablespace
WHERE c.oid IN (TABLE tables UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (TABLE tables))
