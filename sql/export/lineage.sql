INSERT INTO archiver.lineage
VALUES ({new}::regclass,
        coalesce((SELECT first FROM archiver.lineage WHERE relation = {old}::oid), {old}::oid))
ON CONFLICT (relation) DO UPDATE SET first = excluded.first
