-- How many connections a server has for ordinary roles, and how many one role may have and has.
SELECT current_setting('max_connections')::integer
           - current_setting('superuser_reserved_connections')::integer
           - coalesce(current_setting('reserved_connections', true)::integer, 0) AS available,
       (SELECT rolconnlimit FROM pg_roles WHERE rolname = {role}) AS role_limit,
       (SELECT count(*) FROM pg_stat_activity WHERE usename = {role}) AS in_use
