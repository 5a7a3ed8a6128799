WITH taken AS (DELETE FROM archiver.touched WHERE relation = ANY ({relations}::oid[]) RETURNING hour)
SELECT DISTINCT hour FROM taken
