-- No row if there is no such schema. A role that is yet to be made has what everyone has.
SELECT NOT has_schema_privilege(
           coalesce((SELECT rolname FROM pg_roles WHERE rolname = {role}), 'public'), oid, {privilege})
FROM pg_namespace WHERE nspname = {schema}
