-- Enums, domains and composite types. With a namespace, only those that we can have made for it.
SELECT t.oid::regtype::text
FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid
WHERE (t.typtype IN ('e', 'd') OR c.relkind = 'c')
  AND ({namespace}::text IS NULL
       OR t.typowner = current_user::regrole AND t.oid > to_regnamespace({namespace})::oid
          AND t.typnamespace <> to_regnamespace({namespace}))
ORDER BY t.oid DESC
