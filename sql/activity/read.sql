-- The last commands that have a matching entry, each with those entries; the oldest first.
WITH matching AS (
    SELECT * FROM archiver.activity
    WHERE ({parent}::text IS NULL OR parent = {parent})
      AND (NOT {problems} OR outcome NOT IN ('done', 'note'))
), commands AS (
    SELECT * FROM archiver.activity
    WHERE number = 0 AND invocation IN (SELECT invocation FROM matching)
    ORDER BY started_at DESC LIMIT {last}
)
SELECT e.number, e.action, e.parent, e.period, e.started_at, e.seconds, e.outcome, e.message
FROM commands c JOIN (TABLE commands UNION TABLE matching) AS e USING (invocation)
ORDER BY c.started_at, invocation, e.number
