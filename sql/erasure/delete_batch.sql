-- A row that has changed since it was listed has another hash, and stays.
DELETE FROM {partition} WHERE ctid = ANY ({ctids}::tid[]) AND {hash} = ANY ({hashes}::bytea[])
