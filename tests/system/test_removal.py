"""Removing archiver, as in docs/operations.md."""


def test_removing_archiver(site):
    site.history(key=True)
    schema, rows = site.dump(), site.rows()
    site.init("--move-keys")
    site.run("move", "2018")
    [(namespace,)] = site.admin("SELECT namespace FROM archiver.installation")
    site.run("restore", "1970..2100")
    site.run("init", "--restore-keys")
    site.admin("DROP SCHEMA archiver CASCADE; DROP EXTENSION postgres_fdw CASCADE")
    [(role,)] = site.on_archive(f"SELECT rolname FROM pg_roles WHERE rolname ~ '^{namespace}'")
    site.on_archive(f"DROP SCHEMA {namespace} CASCADE; DROP OWNED BY {role}; DROP ROLE {role}")
    assert (site.dump(), site.rows()) == (schema, rows)
