-- Rows that differ only in columns that the target does not have are one row to it.
INSERT INTO pg_temp.archiver_changes
SELECT * FROM (
    SELECT DISTINCT ON (archiver_image)
           sum(archiver_n) OVER (PARTITION BY archiver_image) AS archiver_n, archiver_image, {columns}
    FROM (SELECT {image} AS archiver_image, * FROM {rows}) AS imaged
) AS netted
WHERE archiver_n <> 0
