-- The columns of each foreign key that a partition has, be it a real one or a kept one.
SELECT name, ARRAY(SELECT (parse_ident(quoted))[1] FROM unnest(names) AS quoted) AS columns,
       definition LIKE '%) MATCH FULL ON UPDATE %' AS is_full
FROM (SELECT name, names, definition FROM archiver.real_keys({partition})
      UNION
      SELECT name, names, definition FROM pg_class, archiver.keys_for({parent}, pg_get_expr(relpartbound, 0))
      WHERE oid = {partition}::regclass) AS keys
