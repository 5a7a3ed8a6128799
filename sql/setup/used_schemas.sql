-- The schemas of the types, functions, operators and collations that some tables use.
WITH RECURSIVE used (catalog, oid) AS (
    SELECT 'pg_class'::regclass::oid, unnest({tables}::oid[])
    UNION
    SELECT next.* FROM used, LATERAL (
        -- Its parts: partitions, indexes, constraints and defaults.
        SELECT classid, objid FROM pg_depend
        WHERE (refclassid, refobjid) = (used.catalog, used.oid) AND deptype IN ('a', 'i')
          AND classid = ANY (ARRAY['pg_class', 'pg_constraint', 'pg_attrdef']::regclass[])
        UNION ALL
        SELECT refclassid, refobjid FROM pg_depend
        WHERE (classid, objid) = (used.catalog, used.oid)
          AND refclassid = ANY (
              ARRAY['pg_type', 'pg_proc', 'pg_operator', 'pg_opclass', 'pg_collation']::regclass[])
    ) AS next
), schemas (oid, makes_types) AS (
    SELECT to_regnamespace(o.schema)::oid,
           catalog = 'pg_type'::regclass
               AND (SELECT typtype IN ('e', 'd', 'c') FROM pg_type t WHERE t.oid = used.oid)
    FROM used, pg_identify_object(catalog, oid, 0) AS o
    WHERE catalog <> ALL (ARRAY['pg_class', 'pg_constraint', 'pg_attrdef']::regclass[])
    UNION ALL
    -- PostgreSQL does not record what the body of a function uses.
    SELECT extnamespace, false FROM pg_extension
    WHERE EXISTS (SELECT FROM used JOIN pg_proc p USING (oid) JOIN pg_language l ON l.oid = p.prolang
                  WHERE catalog = 'pg_proc'::regclass AND lanname NOT IN ('c', 'internal'))
)
SELECT nspname AS name, bool_or(makes_types) AS makes_types
FROM schemas JOIN pg_namespace USING (oid)
GROUP BY 1 ORDER BY 1
