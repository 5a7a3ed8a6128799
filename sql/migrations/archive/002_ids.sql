-- The only ids that a table may hold, if the primary goes by them. See archive/id_limits.py.
ALTER TABLE {schema}.contents ADD id_range jsonb
