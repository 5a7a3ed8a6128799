-- Whether a schema has a sequence with one of these names.
SELECT EXISTS (SELECT FROM pg_class s JOIN pg_namespace n ON n.oid = s.relnamespace
               WHERE s.relkind = 'S' AND n.nspname = {schema} AND s.relname = ANY ({names}::name[]))
