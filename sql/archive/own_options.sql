-- The options of a foreign table beyond those that every one of ours is created with.
SELECT option_name, option_value FROM pg_foreign_table, pg_options_to_table(ftoptions)
WHERE ftrelid = {table}::regclass
  AND option_name NOT IN ('schema_name', 'table_name', 'fetch_size', 'use_remote_estimate')
