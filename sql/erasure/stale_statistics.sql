-- Whether the ANALYZE that has just run has left old statistics as they were. It does so when it
-- finds no row, and for a column or a statistics object whose target is 0.
WITH it AS (
    SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = {table}::regclass
)
SELECT EXISTS (SELECT FROM it
               JOIN pg_attribute a ON a.attrelid = it.oid
               JOIN pg_stats s ON (s.schemaname, s.tablename, s.attname) = (it.nspname, it.relname, a.attname)
               WHERE it.reltuples <= 0 OR a.attstattarget = 0)
    OR EXISTS (SELECT FROM it
               JOIN pg_statistic_ext x ON x.stxrelid = it.oid
               JOIN pg_stats_ext s ON (s.schemaname, s.tablename, s.statistics_name) = (it.nspname, it.relname, x.stxname)
               WHERE it.reltuples <= 0 OR x.stxstattarget = 0)
    -- Row security hides them from us.
    OR EXISTS (SELECT FROM it WHERE reltuples <= 0 AND row_security_active(oid))
