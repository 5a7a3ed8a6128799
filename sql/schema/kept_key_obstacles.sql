-- Why the foreign keys from a table could not be enforced on archived rows.
SELECT DISTINCT k.conname AS name, r.oid::regclass::text AS referenced, r.relowner::regrole::text AS owner,
       NOT pg_has_role(r.relowner, 'USAGE') OR NOT has_schema_privilege(r.relnamespace, 'USAGE') AS is_foreign,
       r.relkind <> 'r' OR EXISTS (SELECT FROM pg_inherits WHERE r.oid IN (inhrelid, inhparent)) AS has_family,
       r.relrowsecurity AND r.relforcerowsecurity
           AND NOT (SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user) AS hides_rows,
       'd' IN (k.confdeltype, k.confupdtype) AS sets_default
FROM pg_constraint k JOIN pg_class r ON r.oid = k.confrelid
WHERE k.conrelid = {table}::regclass AND k.contype = 'f'
  AND NOT EXISTS (SELECT FROM pg_constraint above WHERE above.oid = k.conparentid AND above.conrelid = k.conrelid)
ORDER BY 1
