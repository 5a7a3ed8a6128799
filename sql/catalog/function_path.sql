-- A search_path under which the application's own functions work, such as one that calls
-- unaccent() with no schema. Indexes, checks and generated columns make us run those.
--
-- It has no schema of the application unless there is such a function, and never one in which a
-- stranger could have put a function that we would then run.
WITH unpinned AS MATERIALIZED (
    {unpinned}
), trusted AS (
    -- Those who can make us run their code anyway: superusers, and the owners of the database and
    -- of our tables. To pg_has_role, a superuser is a member of every role.
    SELECT r.oid FROM pg_roles r, pg_roles us, pg_database d
    WHERE us.rolname = current_user AND d.datname = current_database()
      AND (r.rolsuper OR r.oid IN (d.datdba, 'pg_database_owner'::regrole)
           OR NOT us.rolsuper AND NOT r.rolname ^@ 'pg_' AND pg_has_role(r.oid, 'USAGE'))
), configured (rank, path) AS (
    SELECT CASE s.setdatabase WHEN 0 THEN 2 ELSE 1 END, substr(setting, length('search_path=') + 1)
    FROM pg_db_role_setting s JOIN pg_roles r ON r.oid = s.setrole, unnest(s.setconfig) AS setting
    WHERE setting ^@ 'search_path=' AND NOT r.rolsuper AND r.oid IN (TABLE trusted)
      AND s.setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    UNION ALL
    SELECT 3, reset_val FROM pg_settings WHERE name = 'search_path'
), candidates (schema, rank, place) AS (
    -- In the order in which the application is likely to look.
    SELECT to_regnamespace(word[1])::oid, rank, place
    FROM configured, regexp_matches(path, '(?:"[^"]+")+|[^",.\s]+', 'g') WITH ORDINALITY AS w (word, place)
    UNION ALL SELECT schema, 4, 0 FROM unpinned
    UNION ALL SELECT extnamespace, 5, 0 FROM pg_extension
), safe AS (
    SELECT n.nspname, min(ARRAY[rank, place]) AS rank
    FROM candidates c JOIN pg_namespace n ON n.oid = c.schema
    WHERE n.nspname !~ '^(pg_|archiver$|archiver_[0-9a-f]+$)'
      AND NOT EXISTS (
          SELECT n.nspowner
          UNION SELECT grantee FROM aclexplode(n.nspacl) WHERE privilege_type = 'CREATE'
          UNION SELECT proowner FROM pg_proc WHERE pronamespace = n.oid
          UNION SELECT oprowner FROM pg_operator WHERE oprnamespace = n.oid
          UNION SELECT typowner FROM pg_type WHERE typnamespace = n.oid
          EXCEPT TABLE trusted)
    GROUP BY n.nspname
)
SELECT concat_ws(', ', 'pg_catalog', CASE WHEN EXISTS (TABLE unpinned) THEN (
           SELECT string_agg(quote_ident(nspname), ', ' ORDER BY rank, nspname) FROM safe
       ) END, 'pg_temp')
