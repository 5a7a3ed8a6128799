-- The statements that take back what `init` has granted. On an archive that serves another primary
-- too, our role keeps it.
SELECT format('REVOKE %s ON %s FROM %I', acl.privilege_type, found.object, g.grantee)
FROM {schema}.granted g JOIN pg_namespace n ON n.nspname = g.schema,
LATERAL (SELECT format('SCHEMA %I', n.nspname), n.nspacl WHERE g.relation = ''
         UNION ALL
         SELECT format('TABLE %I.%I', n.nspname, relname), relacl FROM pg_class
         WHERE relnamespace = n.oid AND relname = g.relation) AS found (object, list),
aclexplode(found.list) AS acl
WHERE acl.grantee = to_regrole(quote_ident(g.grantee)) AND acl.privilege_type = g.privilege
  AND (g.grantee ^@ {namespace} OR NOT EXISTS (
      SELECT FROM pg_namespace WHERE nspname ~ '^archiver_[0-9a-f]+$' AND nspname <> {namespace}))
