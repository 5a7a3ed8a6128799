-- On the primary: the archived tables that have not been upgraded, with their foreign tables.
SELECT c.id, c.name, (pg_identify_object_as_address('pg_class'::regclass, c.parent, 0)).object_names AS parent,
       (SELECT (pg_identify_object_as_address('pg_class'::regclass, ftrelid, 0)).object_names
        FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid
        WHERE inhparent = c.parent AND 'table_name=' || c.name = ANY (ftoptions)) AS foreign_table
FROM archiver.copies c JOIN pg_class p ON p.oid = c.parent
WHERE c.stored IS NULL AND c.archive = {archive}
  AND (c.state <> 'live' OR EXISTS (
      SELECT FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid
      WHERE inhparent = c.parent AND 'table_name=' || c.name = ANY (ftoptions)))
