"""`uninstall` leaves the rows and the schema of a twin that was only partitioned."""

import re

from archiver.report import size
from tests.support.interruptions import killed_at
from tests.support.site import IN_JANUARY, JANUARY, day

MARK = "ALTER TABLE history ADD mood kinds.mood NOT NULL DEFAULT 'fine'"


def admins(site):
    return ["--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()]


def dumps(site):
    """All of both databases, with the rows in any order."""
    server, database = site.archives["cold"]
    texts = (
        site.primary.run("pg_dump", "--create", site.primary.dsn(site.database)),
        server.run("pg_dump", server.dsn(database)),
    )
    return [sorted(line for line in text.splitlines() if line[:1] != "\\") for text in texts]


def link_roles(site, namespace):
    return site.on_archive(
        f"SELECT rolname FROM pg_roles WHERE starts_with(rolname, '{namespace}')"
    )


def test_everything_comes_home_and_nothing_of_ours_is_left(site, network):
    site.history(months=["2018-01", "2018-02", "2018-03"], key=True)
    site.sql(f"""CREATE SCHEMA kinds; CREATE TYPE kinds.mood AS ENUM ('fine'); {MARK};
        CREATE TABLE oldest PARTITION OF history FOR VALUES FROM (MINVALUE) TO ({JANUARY});
        INSERT INTO history VALUES (1, 5, 0, 0);
        CREATE TABLE forgotten (at bigint) PARTITION BY RANGE (at);
        CREATE TABLE forgotten_1 PARTITION OF forgotten FOR VALUES FROM ({JANUARY}000) TO (1517443200000);
        INSERT INTO forgotten VALUES ({JANUARY}000);
        CREATE TABLE plain AS SELECT {JANUARY} AS clock""")
    closed = """CREATE SCHEMA closed; GRANT USAGE ON SCHEMA closed TO app;
        CREATE FUNCTION closed.ok(int) RETURNS bool RETURN true"""
    site.admin(closed)
    site.on_archive(closed)
    site.sql("ALTER TABLE history ADD CHECK (closed.ok(ns))")
    site.admin("REVOKE USAGE ON SCHEMA closed FROM app")  # so `init` has to open it for us
    twin = dumps(site)
    site.configure(keep_source="1 day")
    site.configure("forgotten", epoch="ms", order_by="at")
    site.init("--move-keys")
    namespace = site.value("SELECT namespace FROM archiver.installation", "postgres")
    site.run("move", "..2018-01")
    site.run("move", "2018-02", "--table", "history", "--layout", "columnar")
    site.only("history")
    killed_at(site, network, "catch-up", "move", "2018-03")
    killed_at(site, network, "catch-up", "partition", "plain", "--key", "clock")

    installed = dumps(site)
    planned = site.run("uninstall", "--dry-run").out
    assert "would restore public.history ..2017-12-31" in planned
    assert "would restore public.forgotten 2018-01" in planned
    assert dumps(site) == installed
    room = size(site.partitions()["2018-02"]["original_bytes"])
    assert re.search(f"would restore public.history 2018-02.*{room}", planned)

    assert "warning" not in site.run("uninstall", *admins(site)).err
    assert dumps(site) == twin
    assert link_roles(site, namespace) == []
    assert "nothing to do" in site.run("uninstall").out


def test_it_refuses_while_anything_would_be_lost(site):
    site.archived(months=["2018-01", "2018-02", "2018-03"])
    site.run("move", "2018-03")
    site.configure(drop_after="1 day", premake=0)
    site.night(day("2018-03-03"))
    site.run("offline")
    namespace = site.value("SELECT namespace FROM archiver.installation", "postgres")
    site.on_archive(f"""INSERT INTO {namespace}.contents VALUES ('lost', 'rows', 'gone', 'ever');
        CREATE VIEW theirs AS TABLE {namespace}.installation""")
    site.admin("""CREATE VIEW last_runs AS TABLE archiver.runs; CREATE TABLE archiver.notes ();
        CREATE TABLE typed (run archiver.runs)""")
    before = dumps(site)
    for options in (["--dry-run"], admins(site)):
        refusals = site.run("uninstall", *options, code=1).err
        for cause in (
            "2018-01 is in the trash",
            "2018-02 is in the trash",
            "archiver online",
            "orphan lost",
            "view public.theirs",
            "view public.last_runs",
            "table archiver.notes",
            "column run of table public.typed",
        ):
            assert cause in refusals
        assert refusals.count("error:") == 8
    assert dumps(site)[1] == before[1]
    assert site.tiers()["2018-01"] == site.tiers()["2018-02"] == "trash"

    site.run("online")
    site.on_archive(f"DELETE FROM {namespace}.contents WHERE name = 'lost'; DROP VIEW theirs")
    site.admin("DROP VIEW last_runs; DROP TABLE archiver.notes, typed")
    rows = site.rows()
    left = site.run("uninstall", "--purge-trash").err  # with no administrator
    assert "DROP EXTENSION postgres_fdw" in left
    assert f"DROP ROLE {link_roles(site, namespace)[0][0]}" in left
    assert site.rows() == rows
    assert site.value(f"SELECT count(*) FROM history WHERE {IN_JANUARY}") == 0
    assert site.admin("SELECT oid FROM pg_namespace WHERE nspname = 'archiver'") == []
    assert site.on_archive(f"SELECT oid FROM pg_namespace WHERE nspname = '{namespace}'") == []


def test_what_was_there_before_stays(site):
    site.admin("CREATE EXTENSION postgres_fdw")
    site.history()
    twin = dumps(site)
    site.init()
    site.admin("ALTER SCHEMA archiver OWNER TO postgres; GRANT ALL ON SCHEMA archiver TO tool")
    assert "--primary-admin" in site.run("uninstall", code=1).err
    site.run("uninstall", *admins(site))
    assert dumps(site) == twin
