SELECT srvname AS name, coalesce(srvoptions, ARRAY[]::text[]) AS options,
       EXISTS (SELECT FROM pg_user_mappings WHERE srvid = s.oid AND umuser = 0) AS mapped
FROM pg_foreign_server s
WHERE srvtype = 'archiver' AND srvversion = {archive}
ORDER BY srvname
