-- Rows whose key the target has already are noted, and taken out of the batch.
WITH inserted AS ({insert} RETURNING {image} AS image),
skipped AS (
    DELETE FROM pg_temp.archiver_changes
    WHERE archiver_n > 0 AND {part}
      AND NOT EXISTS (SELECT FROM inserted WHERE inserted.image = archiver_image)
    RETURNING archiver_image
)
INSERT INTO pg_temp.archiver_skipped SELECT * FROM skipped
