-- What the printed set-up has to know about the primary. The archive's database must be like its own.
SELECT to_regrole({role}) IS NOT NULL AS has_role,
       (SELECT rolname FROM pg_roles WHERE rolsuper AND rolcanlogin
        UNION ALL SELECT 'postgres' LIMIT 1) AS admin,
       format('CREATE TABLESPACE %I LOCATION %L;', {tablespace}::text, '/srv/compressed/data')
           AS create_tablespace,
       format('CREATE DATABASE %I TEMPLATE template0 ENCODING %L LC_COLLATE %L LC_CTYPE %L%s;',
              {archive}::text, pg_encoding_to_char(encoding), datcollate, datctype,
              CASE datlocprovider WHEN 'i' THEN ' LOCALE_PROVIDER icu ICU_LOCALE '
                                  WHEN 'b' THEN ' LOCALE_PROVIDER builtin BUILTIN_LOCALE ' END
              -- The column has another name from 17 on.
              || quote_literal(coalesce(to_json(d) ->> 'datlocale', to_json(d) ->> 'daticulocale')))
           AS create_database
FROM pg_database d WHERE datname = current_database()
