SELECT s.oid, srvname AS name, coalesce(srvoptions, ARRAY[]::text[]) AS options,
       EXISTS (SELECT FROM pg_user_mappings WHERE srvid = s.oid AND umuser = 0) AS mapped,
       -- By a foreign table other than those that we keep for ourselves on every link.
       EXISTS (SELECT FROM pg_foreign_table f JOIN pg_class c ON c.oid = f.ftrelid
               WHERE f.ftserver = s.oid AND c.relnamespace IS DISTINCT FROM to_regnamespace('archiver'))
           AS in_use
FROM pg_foreign_server s
WHERE srvtype = 'archiver' AND srvversion = {archive}
ORDER BY srvname
