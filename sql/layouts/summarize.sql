-- Every search through a BRIN index reads all the pages that it has not summarized yet.
SELECT brin_summarize_new_values(indexrelid)
FROM pg_index
JOIN pg_class c ON c.oid = indexrelid
JOIN pg_am ON pg_am.oid = c.relam
WHERE amname = 'brin' AND c.relkind = 'i'
  AND indrelid IN (SELECT {table}::regclass UNION SELECT relid FROM pg_partition_tree({table}))
