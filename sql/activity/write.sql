SET LOCAL synchronous_commit = off;  -- no command waits for a disk or a standby on this account
INSERT INTO archiver.activity
VALUES ({invocation}, {number}, {action}, {parent}, {period},
        clock_timestamp() - make_interval(secs => {age}), {seconds}, {outcome}, {message})
ON CONFLICT (invocation, number) DO UPDATE
SET seconds = excluded.seconds, outcome = excluded.outcome, message = excluded.message
