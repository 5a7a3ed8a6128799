-- Everything about one relation that has to survive its replacement, as one JSON object.
WITH rel AS (SELECT * FROM pg_class WHERE oid = to_regclass({relation})),
privileges AS (
    SELECT source.attname, acl.ordinality, acl.privilege_type, acl.is_grantable,
           CASE WHEN acl.grantee <> 0 THEN pg_get_userbyid(acl.grantee) END AS grantee
    FROM (SELECT NULL::name AS attname, relacl AS items FROM rel
          UNION ALL
          SELECT attname, attacl FROM pg_attribute
          WHERE attrelid = (SELECT oid FROM rel) AND NOT attisdropped) AS source,
         aclexplode(source.items) WITH ORDINALITY AS acl
)
SELECT json_build_object(
    'oid', c.oid::bigint,
    'name', json_build_object('schema', n.nspname, 'name', c.relname),
    'kind', c.relkind,
    'filenode', c.relfilenode::bigint,
    'bound', pg_get_expr(c.relpartbound, 0),
    'owner', pg_get_userbyid(c.relowner),
    'comment', obj_description(c.oid, 'pg_class'),
    'unlogged', c.relpersistence = 'u',
    'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace),
    'options', coalesce(c.reloptions, ARRAY[]::text[]) || ARRAY(
        SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid),
    'replica_identity', c.relreplident,
    'row_security', c.relrowsecurity,
    'forced_row_security', c.relforcerowsecurity,
    'has_acl', c.relacl IS NOT NULL,
    'grants', ARRAY(
        SELECT json_build_object('column', attname, 'privilege', privilege_type,
                                 'grantee', grantee, 'grantable', is_grantable)
        FROM privileges ORDER BY attname NULLS FIRST, ordinality),
    'columns', ARRAY(
        SELECT json_build_object(
            'name', a.attname,
            'number', a.attnum,
            'type', format_type(a.atttypid, a.atttypmod),
            'base', CASE WHEN base.typnamespace = 'pg_catalog'::regnamespace THEN base.typname
                         WHEN t.typtype = 'e' THEN 'enum' ELSE 'other' END,
            'length', t.typlen,
            'is_array', t.typcategory = 'A',
            'collation', CASE WHEN a.attcollation <> t.typcollation
                              THEN a.attcollation::regcollation::text END,
            'deterministic', coalesce(
                (SELECT collisdeterministic FROM pg_collation WHERE oid = a.attcollation), true),
            'not_null', coalesce(not_null.convalidated, a.attnotnull),
            'not_null_name', CASE WHEN not_null.convalidated THEN not_null.conname END,
            'virtual', a.attgenerated = 'v',
            'default', CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, d.adrelid) END,
            'generated', CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid) END,
            'identity', a.attidentity,
            'storage', CASE WHEN a.attstorage <> t.typstorage THEN a.attstorage END,
            'compression', nullif(a.attcompression, ''),
            'statistics', nullif(a.attstattarget, -1),
            'options', coalesce(a.attoptions, ARRAY[]::text[]),
            'comment', col_description(c.oid, a.attnum),
            'remote', (SELECT option_value FROM pg_options_to_table(a.attfdwoptions)
                       WHERE option_name = 'column_name'))
        FROM pg_attribute a
        JOIN pg_type t ON t.oid = a.atttypid
        JOIN pg_type base ON base.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END
        LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
        LEFT JOIN pg_constraint not_null
               ON (not_null.conrelid, not_null.contype, not_null.conkey[1]) = (c.oid, 'n', a.attnum)
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY a.attnum),
    'checks', ARRAY(
        SELECT json_build_object('name', conname, 'text', pg_get_constraintdef(oid),
                                 'valid', convalidated,
                                 'comment', obj_description(oid, 'pg_constraint'))
        FROM pg_constraint
        WHERE conrelid = c.oid AND conname !~ '^archiver_'
          AND (contype = 'c' OR contype = 'n' AND NOT convalidated)
        ORDER BY conname),
    'indexes', ARRAY(
        SELECT json_build_object(
            'name', ic.relname,
            'unique', i.indisunique,
            'method', am.amname,
            'text', substr(pg_get_indexdef(ic.oid), 1 + length(format(
                'CREATE %sINDEX %I ON %s%I.%I ', CASE WHEN i.indisunique THEN 'UNIQUE ' END,
                ic.relname, CASE WHEN ic.relkind = 'I' THEN 'ONLY ' END, n.nspname, c.relname))),
            'constraint', pg_get_constraintdef(con.oid),
            'columns', keys.names,
            'plain', keys.plain AND i.indpred IS NULL AND i.indimmediate
                     AND NOT i.indnullsnotdistinct AND NOT i.indisexclusion,
            'inherited', ic.relispartition,
            'replica_identity', i.indisreplident,
            'cluster_on', i.indisclustered,
            'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = ic.reltablespace),
            'comment', obj_description(ic.oid, 'pg_class'),
            'constraint_comment', obj_description(con.oid, 'pg_constraint'))
        FROM pg_index i
        JOIN pg_class ic ON ic.oid = i.indexrelid
        JOIN pg_am am ON am.oid = ic.relam
        LEFT JOIN pg_constraint con
               ON con.conrelid = c.oid AND con.conindid = ic.oid AND con.contype IN ('p', 'u', 'x'),
        LATERAL (
            SELECT array_remove(array_agg(a.attname ORDER BY k), NULL) AS names,
                   bool_and(a.attname IS NOT NULL AND i.indcollation[k] = a.attcollation
                            AND o.opcdefault) AS plain
            FROM generate_series(0, i.indnkeyatts - 1) AS k
            JOIN pg_opclass o ON o.oid = i.indclass[k]
            LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[k]) AS keys
        WHERE i.indrelid = c.oid AND (i.indisvalid OR ic.relkind = 'I')
        ORDER BY ic.relname),
    'triggers', ARRAY(
        SELECT json_build_object('name', tgname, 'text', pg_get_triggerdef(oid),
                                 'enabled', tgenabled, 'inherited', tgparentid <> 0,
                                 'comment', obj_description(oid, 'pg_trigger'))
        FROM pg_trigger
        WHERE tgrelid = c.oid AND NOT tgisinternal AND tgname !~ '^archiver_'
        ORDER BY tgname),
    'policies', ARRAY(
        SELECT json_build_object(
            'name', polname,
            'text', concat(
                'AS ', CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                ' FOR ', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'
                         WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                ' TO ', (SELECT string_agg(CASE WHEN role = 0 THEN 'PUBLIC'
                                           ELSE role::regrole::text END, ', ')
                         FROM unnest(polroles) AS role),
                ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'),
            'comment', obj_description(oid, 'pg_policy'))
        FROM pg_policy WHERE polrelid = c.oid ORDER BY polname)
)
FROM rel c
JOIN pg_namespace n ON n.oid = c.relnamespace
