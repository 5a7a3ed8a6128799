-- Locks on the values of keys: see routines/primary/spanning_keys.sql. It never has a committed row.
CREATE UNLOGGED TABLE archiver.key_locks (hash bigint PRIMARY KEY)
