-- The kept foreign keys that the partition with a bound is to have.
SELECT k.id, k.name, k.definition AS text, k.valid, k.comment, n.nspname AS schema, c.relname AS table,
       ARRAY(SELECT (parse_ident(quoted))[1] FROM unnest(k.names) AS quoted) AS columns
FROM archiver.keys_for({parent}, {bound}) AS k
JOIN pg_class c ON c.oid = k.referenced
JOIN pg_namespace n ON n.oid = c.relnamespace
