CREATE OR REPLACE TRIGGER archiver_sealed BEFORE INSERT ON {table}
    FOR EACH ROW EXECUTE FUNCTION archiver.refuse_write();
ALTER TABLE {table} ENABLE ALWAYS TRIGGER archiver_sealed
