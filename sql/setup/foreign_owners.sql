-- The owners of some tables and their partitions that our role cannot act as.
SELECT DISTINCT r.rolname AS name, r.rolsuper AS is_superuser
FROM pg_class c JOIN pg_roles r ON r.oid = c.relowner
WHERE (c.oid = ANY ({tables}::oid[])
       OR c.oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY ({tables}::oid[])))
  AND NOT (pg_has_role(r.oid, 'USAGE')
           AND pg_has_role(r.oid, CASE WHEN current_setting('server_version_num')::integer < 160000
                                       THEN 'MEMBER' ELSE 'SET' END))
ORDER BY 1
