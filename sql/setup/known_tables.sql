-- The archived tables that hold a partition's rows, or that held them before a swap of ours.
SELECT name FROM archiver.copies
UNION
SELECT source #>> ARRAY['place', 'relation', 'name'] FROM archiver.attempts
