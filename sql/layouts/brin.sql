-- Those of some columns whose types BRIN can summarize, each with the operator class that keeps
-- several intervals for a range, if its type has one.
SELECT wanted.name,
       (SELECT min(o.opcname::text) FROM pg_opclass o
        WHERE o.opcintype IN (t.oid, t.typbasetype) AND o.opcname LIKE '%\_minmax\_multi\_ops'
          AND o.opcnamespace = 'pg_catalog'::regnamespace) AS intervals
FROM unnest({columns}::text[]) WITH ORDINALITY AS wanted (name, position)
JOIN pg_attribute a ON a.attrelid = {table}::regclass AND a.attname = wanted.name
JOIN pg_type t ON t.oid = a.atttypid
WHERE EXISTS (
    SELECT FROM pg_opclass o JOIN pg_am am ON am.oid = o.opcmethod
    WHERE am.amname = 'brin' AND o.opcdefault
      AND (o.opcintype IN (t.oid, t.typbasetype)
           OR o.opcintype = 'text'::regtype AND 'varchar'::regtype IN (t.oid, t.typbasetype)))
ORDER BY wanted.position
