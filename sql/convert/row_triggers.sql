-- The application's enabled row triggers on a table, with the text of their functions.
-- The bits of tgtype are 1 for ROW, 2 for BEFORE and 4 for INSERT.
SELECT tgname::text AS name, prosrc AS text
FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
WHERE tgrelid = {table}::regclass AND NOT tgisinternal AND tgenabled <> 'D' AND tgname !~ '^archiver_'
  AND tgtype & 1 = 1 AND (tgtype & 6 = 6 OR NOT {before_insert})
