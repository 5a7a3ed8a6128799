DISCARD TEMP;
CREATE TEMP TABLE archiver_inbox (sign bigint, image text) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE archiver_changes (archiver_n bigint, archiver_image text COLLATE "C", {columns})
    ON COMMIT DELETE ROWS;
CREATE TEMP TABLE archiver_doomed (relation oid, place tid) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE archiver_skipped (image text COLLATE "C")
