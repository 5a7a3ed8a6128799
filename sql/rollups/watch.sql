CREATE OR REPLACE TRIGGER archiver_touch_new AFTER INSERT OR UPDATE ON {table}
    FOR EACH ROW WHEN ({new}) EXECUTE FUNCTION {schema}.never_called();
CREATE OR REPLACE TRIGGER archiver_touch_old AFTER UPDATE OR DELETE ON {table}
    FOR EACH ROW WHEN ({old}) EXECUTE FUNCTION {schema}.never_called();
ALTER TABLE {table} ENABLE ALWAYS TRIGGER archiver_touch_new, ENABLE ALWAYS TRIGGER archiver_touch_old
