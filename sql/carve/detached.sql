-- Catch-alls that were empty when they were sealed, and have been detached since.
SELECT n.nspname, c.relname
FROM pg_trigger t
JOIN pg_class c ON c.oid = t.tgrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE t.tgname = 'archiver_sealed' AND t.tgenabled = 'A' AND NOT c.relispartition
