CREATE TEMP TABLE archiver_matches (n bigint PRIMARY KEY, place tid, hash bytea, time {time})
