-- Measuring a table takes a lock on it. One that is locked must not keep us from the others.
WITH locked AS MATERIALIZED (
    SELECT relation FROM pg_locks
    WHERE mode = 'AccessExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)
SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind AS kind,
       pg_get_expr(c.relpartbound, 0) AS bound,
       i.inhdetachpending AS detaching,
       (SELECT spcname FROM pg_tablespace t, pg_database d
        WHERE d.datname = current_database()
          AND t.oid = coalesce(nullif(c.reltablespace, 0), d.dattablespace)) AS tablespace,
       CASE WHEN c.oid IN (TABLE locked)
            THEN greatest(c.relpages, 0) * current_setting('block_size')::bigint
            ELSE coalesce(pg_total_relation_size(c.oid), 0) END AS bytes,
       c.relkind = 'r' AND EXISTS (
           SELECT FROM pg_description
           WHERE (objoid, classoid, objsubid) = (c.oid, 'pg_class'::regclass, 0)
             AND description = {catch_all_mark}) AS is_catch_all,
       EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'archiver_sealed') AS sealed,
       -- As the planner does, allow for the pages that have been added since the rows were counted.
       CASE WHEN c.reltuples > 0 AND c.relpages > 0 AND c.relkind = 'r' AND (c.oid IN (TABLE locked)) IS NOT TRUE
            THEN (c.reltuples::float8 / c.relpages * coalesce(pg_relation_size(c.oid), 0)
                  / current_setting('block_size')::integer)::bigint
            WHEN c.reltuples > 0 THEN c.reltuples::bigint
            ELSE pg_stat_get_live_tuples(c.oid) END AS estimated_rows,
       CASE WHEN c.relkind = 'r' THEN age(c.relfrozenxid) ELSE 0 END AS xid_age,
       EXISTS (SELECT FROM archiver.frozen WHERE partition = c.oid)
           AND age(c.relfrozenxid) < current_setting('autovacuum_freeze_max_age')::bigint / 2
           AS frozen,
       EXISTS (SELECT FROM pg_index x
               JOIN pg_description d ON (d.objoid, d.classoid) = (x.indexrelid, 'pg_class'::regclass)
               WHERE x.indrelid = c.oid AND d.description = {clustered_mark}) AS clustered,
       -- A local table that is being written to is autovacuum's business.
       leaf.reltuples <> 0 AND leaf.oid NOT IN (SELECT relation FROM locked WHERE relation IS NOT NULL)
           AND (leaf.relkind = 'f' OR pg_relation_size(c.oid) > 0 AND NOT c.relrowsecurity
                                      AND pg_stat_get_tuples_inserted(c.oid) = 0)
           AND NOT EXISTS (SELECT FROM pg_stats
                           WHERE schemaname = n.nspname AND tablename = leaf.relname OFFSET 0)
           AS unanalyzed,
       EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conname = 'archiver_bounds')
           AS has_bounds_check,
       ARRAY(SELECT to_json(ARRAY(SELECT attname FROM pg_attribute
                          WHERE attrelid = c.oid AND attnum = ANY (x.indkey[0:x.indnkeyatts - 1])
                          ORDER BY attname))
             FROM pg_index x WHERE x.indrelid = c.oid AND x.indisunique AND x.indisvalid) AS keys,
       (SELECT srvname FROM pg_foreign_table f JOIN pg_foreign_server s ON s.oid = f.ftserver
        WHERE f.ftrelid = leaf.oid) AS server,
       (SELECT coalesce(array_agg(relation::oid), ARRAY[]::oid[]) FROM archiver.guards({parent}) WHERE NOT present)
           && ARRAY[leaf.oid, c.oid, i.inhparent] AS unguarded,
       (SELECT option_value FROM pg_foreign_table f
        JOIN pg_foreign_server s ON s.oid = f.ftserver, pg_options_to_table(f.ftoptions)
        WHERE f.ftrelid = leaf.oid AND s.srvtype = 'archiver' AND option_name = 'table_name') AS remote,
       CASE WHEN leaf.oid <> c.oid
            THEN (pg_identify_object_as_address('pg_class'::regclass, leaf.oid, 0)).object_names END AS foreign_part,
       (pg_identify_object_as_address('pg_class'::regclass, late.oid, 0)).object_names AS late_part,
       (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (c.oid, divided.partattrs[0])) AS id_column,
       late.oid IS NOT NULL AND (SELECT count(*) FROM pg_inherits WHERE inhparent = c.oid) = 2 AS is_container
FROM pg_inherits i
JOIN pg_class c ON c.oid = i.inhrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
-- A container's foreign table, or else the partition itself.
JOIN pg_class leaf ON leaf.oid = coalesce(CASE WHEN c.relkind = 'p' THEN archiver.foreign_part(c.oid)::oid END, c.oid)
LEFT JOIN pg_partitioned_table divided ON divided.partrelid = c.oid AND leaf.oid <> c.oid
LEFT JOIN pg_class late ON late.oid = divided.partdefid AND late.relkind = 'r'
WHERE i.inhparent = {parent}::regclass
