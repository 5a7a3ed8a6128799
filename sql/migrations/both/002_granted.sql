-- What `init` has granted on the application's schemas and tables, for `uninstall` to revoke.
CREATE TABLE {schema}.granted (
    privilege text,
    schema text,
    relation text,  -- empty for the schema itself
    grantee text,
    PRIMARY KEY (privilege, schema, relation, grantee)
)
