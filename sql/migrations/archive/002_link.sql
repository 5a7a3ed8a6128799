-- The addresses from which the link may write. While there is none, any may.
CREATE TABLE {schema}.writers (
    address inet PRIMARY KEY,
    lasting boolean NOT NULL  -- the primary's own; the others are replaced by every run
);

-- When the primary that last reported those addresses was started. NULL asks it to report afresh.
ALTER TABLE {schema}.installation ADD primary_started_at timestamptz
