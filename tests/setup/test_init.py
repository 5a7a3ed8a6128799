import os
import subprocess

import psycopg
import pytest

from tests.support.site import FEBRUARY, JANUARY


def link_password(site):
    options = site.admin("SELECT DISTINCT umoptions FROM pg_user_mappings")
    [(options,)] = options
    return dict(option.split("=", 1) for option in options)


def test_init_is_idempotent_and_then_needs_no_admin(site):
    site.history()
    assert "--primary-admin" in site.run("init", code=1).err
    site.init()
    before = site.dump()
    site.run("init")
    assert site.run("init", "--dry-run").out.count("nothing to do") == 2
    assert site.dump() == before


def test_the_dry_run_is_sql_that_a_dba_can_run(site):
    site.history()
    scripts = site.run("init", "--dry-run").out.split("-- On ")[1:]
    assert site.admin("SELECT to_regnamespace('archiver')") == [(None,)]
    dsns = site.archive.dsn(site.archives["cold"][1]), site.primary.dsn(site.database)
    for script, dsn in zip(scripts, dsns, strict=True):
        subprocess.run(
            [site.primary.bin / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", dsn],
            input="-- " + script,
            env=os.environ | {"ARCHIVER_LINK_PASSWORD": "chosen by the DBA"},
            text=True,
            check=True,
        )
    site.run("move", "2018-01")
    assert site.value("SELECT count(*) FROM history_y2018m01") == 2232


def test_the_link_role_reaches_only_archived_rows(site):
    site.archived()
    site.on_archive("CREATE TABLE private ()")
    link, namespace = link_password(site), site.stored().split(".")[0]
    with psycopg.connect(
        site.archive.address(site.archives["cold"][1]), **link, autocommit=True
    ) as role:
        for statement in (
            "TABLE private",
            f"DELETE FROM {namespace}.log",
            f"TRUNCATE {site.stored()}",
            f"CREATE TABLE {namespace}.t ()",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                role.execute(statement)
    assert not site.value(
        "SELECT bool_or(has_server_privilege('app', oid, 'USAGE')) FROM pg_foreign_server"
    )


def test_changing_the_password_which_reaches_no_log(site):
    before = site.archived()
    old = link_password(site)["password"]
    output = site.init("--new-password").text
    new = link_password(site)["password"]
    assert new != old
    assert site.rows() == before
    logs = "".join(
        (server.data / "server.log").read_text(errors="replace")
        for server in (site.primary, site.archive)
    )
    assert "CREATE SERVER" in logs
    assert not [secret for secret in (old, new, "SCRAM-SHA-256$") if secret in logs + output]


def test_an_address_that_the_primary_cannot_reach(site):
    site.history()
    site.settings["archives"]["cold"]["link"] = "dbname=elsewhere"
    assert "as the primary sees it" in site.init(code=1).err
    del site.settings["archives"]["cold"]["link"]
    site.run("init")


def test_a_table_named_like_one_of_ours_is_the_applications(site):
    site.history(table="log")
    site.admin(f"ALTER ROLE tool IN DATABASE {site.database} SET search_path = archiver, public")
    site.only("log")
    site.init()
    assert "moved public.log" in site.run("move", "2018-01").out


def test_a_table_in_a_schema_that_only_its_owner_may_enter(site):
    owner = f"{site.database}_owner"  # a new one, of which our role cannot be a member yet
    site.admin(f"""CREATE ROLE {owner}; CREATE SCHEMA "Own" AUTHORIZATION {owner}; SET ROLE {owner};
        CREATE TABLE "Own".items (id int PRIMARY KEY); INSERT INTO "Own".items VALUES (1);
        CREATE TABLE "Own".history (itemid int REFERENCES "Own".items, clock int, PRIMARY KEY (itemid, clock)) PARTITION BY RANGE (clock);
        CREATE TABLE "Own".january PARTITION OF "Own".history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
        INSERT INTO "Own".history VALUES (1, {JANUARY})""")
    site.only('"Own".history')
    assert f'GRANT "{owner}" TO "tool"' in site.run("init", "--dry-run").out
    site.init("--move-keys")
    for verb in ("cluster", "move", "restore"):
        assert "1 row proven" in site.run(verb, "2018-01").out


def test_with_no_superuser_on_the_archive_even_for_init(site):
    server, database = site.archives["cold"]
    site.on_archive(f"""CREATE ROLE {database} LOGIN CREATEROLE PASSWORD '{server.password}';
                        ALTER DATABASE {database} OWNER TO {database}""")
    site.on_archive("ALTER SYSTEM RESET file_extend_method")
    site.on_archive("SELECT pg_reload_conf()")
    site.history()
    admins = "--primary-admin", site.primary.dsn(), "--archive-admin", server.dsn(user=database)
    assert "moves will run CLUSTER" in site.run("init", *admins).err
    assert "CLUSTER ran" in site.run("move", "2018-01").out
    site.run("restore", "2018-01")
