GRANT USAGE ON SCHEMA archiver TO pg_monitor;
GRANT SELECT ON {table} TO pg_monitor;
SET LOCAL ROLE pg_monitor
