-- Deleting a row that was skipped must not delete the one that it duplicated.
WITH forgotten AS (
    DELETE FROM pg_temp.archiver_changes c USING pg_temp.archiver_skipped s
    WHERE c.archiver_n < 0 AND c.archiver_image = s.image
    RETURNING s.image
)
DELETE FROM pg_temp.archiver_skipped WHERE image IN (SELECT image FROM forgotten)
