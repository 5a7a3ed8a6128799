-- What commands have done, for `archiver log`.
CREATE TABLE archiver.activity (
    invocation text NOT NULL,
    number integer NOT NULL,  -- 0 is the command itself; the rest is what it did and said
    action text,              -- the command line, or a verb; NULL for something that was only said
    parent text,              -- as text, to outlive the table
    period text,
    started_at timestamptz NOT NULL,
    seconds float8,           -- NULL until it ends
    outcome text NOT NULL
        CHECK (outcome IN ('unfinished', 'done', 'failed', 'interrupted', 'warning', 'note')),
    message text NOT NULL,
    PRIMARY KEY (invocation, number)
)
