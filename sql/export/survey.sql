-- The digest of the rows and, in the same scan, whether any of them meets each of some tests.
SELECT count(*) AS n, coalesce(sum({hash}), 0) AS checksum, ARRAY[{tests}] AS odd
FROM {rows}
