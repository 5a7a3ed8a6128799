SELECT sum(pg_relation_size(relation))::bigint / current_setting('block_size')::integer
FROM (SELECT {table}::regclass UNION SELECT relid FROM pg_partition_tree({table})) AS t (relation)
