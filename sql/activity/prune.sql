-- Keep the newest entries, and the line of each command that still has one.
SET LOCAL synchronous_commit = off;
WITH old AS (SELECT * FROM archiver.activity ORDER BY started_at DESC OFFSET {kept}),
     kept AS (SELECT * FROM archiver.activity ORDER BY started_at DESC LIMIT {kept})
DELETE FROM archiver.activity a USING old
WHERE (a.invocation, a.number) = (old.invocation, old.number)
  AND (old.number > 0 OR old.invocation NOT IN (SELECT invocation FROM kept))
