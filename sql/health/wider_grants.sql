-- Privileges on the partitions of a table, and on the copies that we kept of it, that give a role
-- more than the table itself does. One row for each REVOKE that is needed.
WITH parent AS (SELECT * FROM pg_class WHERE oid = {parent}::regclass),
holders AS (
    SELECT relid::oid FROM pg_partition_tree({parent}::regclass) WHERE level > 0
    UNION
    SELECT to_regclass(unnest({kept}::text[]))
    UNION
    SELECT to_regclass('archiver.old_' || id) FROM archiver.attempts WHERE parent = {parent}::regclass
), wider AS (
    SELECT c.oid, acl.grantee,
           string_agg(DISTINCT acl.privilege_type || coalesce(' (' || quote_ident(attname) || ')', ''),
                      ', ') AS privileges
    FROM parent, holders JOIN pg_class c ON c.oid = holders.relid,
         LATERAL (SELECT NULL::name, c.relacl UNION ALL
                  SELECT attname, attacl FROM pg_attribute
                  WHERE attrelid = c.oid AND NOT attisdropped) AS lists (attname, items),
         aclexplode(lists.items) AS acl,
         LATERAL (SELECT CASE acl.grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(acl.grantee) END,
                         acl.privilege_type || CASE WHEN acl.is_grantable THEN ' WITH GRANT OPTION'
                                                    ELSE '' END) AS asked (role, privilege)
    WHERE acl.grantee NOT IN (c.relowner, parent.relowner)
      AND (NOT coalesce(has_table_privilege(role, parent.oid, privilege) OR (
               SELECT has_column_privilege(role, parent.oid, a.attnum, privilege) FROM pg_attribute a
               WHERE a.attrelid = parent.oid AND a.attname = lists.attname), false)
           -- The parent's policies do not apply to those who name a partition.
           OR parent.relrowsecurity AND NOT c.relrowsecurity
              AND acl.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
              AND NOT EXISTS (SELECT FROM pg_roles WHERE oid = acl.grantee AND rolbypassrls))
    GROUP BY 1, 2
)
SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee, privileges,
       array_agg(oid::regclass::text ORDER BY oid::regclass::text) AS tables
FROM wider
GROUP BY 1, 2
ORDER BY 1, 2
