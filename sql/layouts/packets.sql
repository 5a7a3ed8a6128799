SELECT {bucket} AS archiver_bucket, {series} {arrays}
FROM {rows}
GROUP BY {key} {alone}
