-- Where the primary is, so that a copy can tell that it is one. See `is_copy`.
ALTER TABLE archiver.installation ADD own_oid oid, ADD own_database name, ADD own_port text;
UPDATE archiver.installation
SET own_oid = tableoid, own_database = current_database(), own_port = current_setting('port')
