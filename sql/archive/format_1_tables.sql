-- On an archive: the finished tables that it or the primary has not upgraded, and how each was built.
SELECT t.name, t.layout, t.parent, t.bound,
       (SELECT prosrc FROM pg_proc WHERE oid = to_regproc(format('%I.%I', {namespace}, t.name || '_write')))
           AS source,
       (SELECT jsonb_object_agg(stored, name) FROM {schema}.columns WHERE tag = t.name) AS renamed,
       time.attname AS time,
       ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = batches AND attnum > 0 AND attnum < (
                 SELECT attnum FROM pg_attribute WHERE attrelid = batches AND attname = 'archiver_bucket')
             ORDER BY attnum)::text[] AS series,
       (SELECT typname FROM pg_attribute JOIN pg_type ON oid = atttypid
        WHERE attrelid = batches AND attname = 'archiver_first') AS ticks
FROM {schema}.contents t,
     to_regclass(format('%I.%I', {namespace}, t.name)) AS relation,
     to_regclass(format('%I.%I', {namespace}, t.name || '_batches')) AS batches,
     pg_constraint bounds JOIN pg_attribute time ON (attrelid, attnum) = (conrelid, conkey[1])
WHERE (t.link_role IS NULL OR t.name = ANY ({ours}::text[]))
  AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'archiver_log_writes')
  AND bounds.conname = 'archiver_bounds'
  AND bounds.conrelid IN (relation, to_regclass(format('%I.%I', {namespace}, t.name || '_late')))
ORDER BY t.name
