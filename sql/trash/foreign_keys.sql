SELECT conname AS name, pg_get_constraintdef(k.oid) AS text, nspname AS schema, relname AS table
FROM pg_constraint k
JOIN pg_class c ON c.oid = confrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE conrelid = {parent}::regclass AND contype = 'f' AND conparentid = 0 AND convalidated
