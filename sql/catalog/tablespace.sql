SELECT has_tablespace_privilege(t.oid, 'CREATE') OR t.oid = d.dattablespace AS usable,
       t.oid = d.dattablespace AS is_default
FROM pg_tablespace t, pg_database d
WHERE t.spcname = {name} AND d.datname = current_database()
