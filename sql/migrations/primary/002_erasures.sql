-- What an unfinished `erase` has still to rewrite. Its condition is not kept: that may name someone.
CREATE TABLE archiver.erasures (
    parent regclass,
    bound text,  -- of a partition; empty for the table as a whole, which is finished last
    PRIMARY KEY (parent, bound)
)
