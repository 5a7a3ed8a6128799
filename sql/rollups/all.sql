SELECT relation::text FROM archiver.rollups JOIN pg_class ON oid = relation ORDER BY 1
