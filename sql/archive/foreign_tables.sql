-- A parent's foreign partitions: their options, and the stored name of each column.
SELECT n.nspname AS schema, c.relname AS name,
       (SELECT json_object_agg(option_name, option_value)
        FROM pg_options_to_table(f.ftoptions)) AS options,
       (SELECT json_object_agg(attname, option_value)
        FROM pg_attribute, pg_options_to_table(attfdwoptions)
        WHERE attrelid = c.oid AND NOT attisdropped AND option_name = 'column_name') AS stored
FROM archiver.leaves({parent})
JOIN pg_foreign_table f ON f.ftrelid = leaf
JOIN pg_class c ON c.oid = f.ftrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
