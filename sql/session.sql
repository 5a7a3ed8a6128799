-- Whatever a role or database has configured, our sessions see the same text for the same value,
-- see every row, commit durably and are not timed out in the middle of a long copy.
SET search_path = pg_catalog, pg_temp;
SET archiver.following = on;  -- our own DDL is no migration for the event trigger to follow
SELECT set_config(name, wanted.value, false)
FROM (VALUES
    ('TimeZone', 'UTC'),
    ('DateStyle', 'ISO, MDY'),
    ('IntervalStyle', 'postgres'),
    ('extra_float_digits', '3'),
    ('bytea_output', 'hex'),
    ('lc_monetary', 'C'),
    ('xmloption', 'content'),
    ('array_nulls', 'on'),
    ('standard_conforming_strings', 'on'),
    ('quote_all_identifiers', 'off'),
    ('transform_null_equals', 'off'),
    ('row_security', 'off'),
    ('default_transaction_isolation', 'read committed'),
    ('default_tablespace', ''),
    ('client_min_messages', 'error'),
    ('statement_timeout', '0'),
    ('transaction_timeout', '0'),
    ('idle_in_transaction_session_timeout', '0'),
    ('idle_session_timeout', '0'),
    ('lock_timeout', {lock_timeout}),
    ('synchronous_commit',
     CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END),
    ('tcp_keepalives_idle', '10'),
    ('tcp_keepalives_interval', '5'),
    ('tcp_keepalives_count', '3'),
    -- Sorting in small runs that fit the CPU's cache beats sorting in one large one.
    ('work_mem', '16MB'),
    ('jit', 'off')
) AS wanted (name, value)
WHERE current_setting(name, true) IS NOT NULL;
-- A server notices that we are gone, even in the middle of a statement, and frees our locks.
-- One on Windows cannot, and frees them when that statement ends.
DO $$
BEGIN
    SET client_connection_check_interval = '200ms';
EXCEPTION WHEN invalid_parameter_value OR insufficient_privilege THEN
    NULL;
END
$$
