SELECT pubname FROM pg_publication p
JOIN pg_publication_tables t USING (pubname)
JOIN pg_class c ON c.oid = {parent}::regclass
WHERE p.pubviaroot AND (p.pubupdate OR p.pubdelete) AND c.relreplident <> 'f'
  AND t.tablename = c.relname AND t.schemaname = (SELECT nspname FROM pg_namespace
                                                  WHERE oid = c.relnamespace)
