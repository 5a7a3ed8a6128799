-- The tables that have something to be brought home.
SELECT parent::text FROM (
    SELECT parent FROM archiver.copies
    UNION SELECT parent FROM archiver.attempts
    UNION SELECT parent FROM archiver.moved_keys
    UNION SELECT parent FROM archiver.kept_keys JOIN archiver.key_holders ON key = id WHERE valid
    UNION SELECT parent FROM archiver.trash WHERE to_regclass('archiver.trash_' || id) IS NOT NULL
) AS known
WHERE EXISTS (SELECT FROM pg_class WHERE oid = parent AND relkind = 'p')
ORDER BY 1
