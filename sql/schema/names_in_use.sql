-- A table needs its name for its row type too.
WITH schema AS (SELECT oid FROM pg_namespace WHERE nspname = {schema})
SELECT relname FROM pg_class WHERE relname = ANY ({names}::name[]) AND relnamespace = (TABLE schema)
UNION ALL
SELECT typname FROM pg_type WHERE typname = ANY ({names}::name[]) AND typnamespace = (TABLE schema)
