-- Take from a relation whatever anyone but its owner has on it, as by ALTER DEFAULT PRIVILEGES.
CREATE OR REPLACE PROCEDURE {schema}.revoke_all(relation regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE WHEN acl.grantee = 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM pg_class c,
             LATERAL (SELECT c.relacl UNION ALL
                      SELECT attacl FROM pg_attribute WHERE attrelid = c.oid) AS lists (items),
             aclexplode(lists.items) AS acl
        WHERE c.oid = relation AND acl.grantee <> c.relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', relation, grantee);
    END LOOP;
END
$$
