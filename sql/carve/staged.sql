SELECT relname FROM pg_class
WHERE relnamespace = 'archiver'::regnamespace AND relkind = 'r' AND relname ~ ('^' || {prefix} || '(_|$)')
