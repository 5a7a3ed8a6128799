SELECT current_database() AS database,
       (SELECT oid FROM pg_database WHERE datname = current_database()) AS database_oid,
       to_regnamespace({schema}) IS NOT NULL AS has_schema,
       has_schema_privilege(to_regnamespace({schema}), 'CREATE') AS owns_schema,
       to_regnamespace('public') IS NOT NULL AS has_public,
       has_schema_privilege(to_regnamespace('public'), 'CREATE') AS creates_in_public,
       has_database_privilege(current_database(), 'CREATE') AS creates_schemas,
       has_database_privilege(current_database(), 'TEMPORARY') AS temporary,
       pg_has_role('pg_monitor', 'USAGE') AS monitors,
       pg_has_role('pg_checkpoint', 'USAGE') AS checkpoints,
       (SELECT has_foreign_data_wrapper_privilege(oid, 'USAGE') FROM pg_foreign_data_wrapper
        WHERE fdwname = 'postgres_fdw') AS uses_fdw,
       current_setting('file_extend_method', true) AS file_extend_method,
       (SELECT min(pubname) FROM pg_publication WHERE puballtables) AS publishes_all
