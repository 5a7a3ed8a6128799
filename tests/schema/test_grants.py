"""What the parent refuses a role cannot be had by another name, and backups go on working."""

import re

import psycopg
import pytest

from tests.support.interruptions import killed_at
from tests.support.site import JANUARY

READABLE = """SELECT relname FROM pg_class WHERE relname ~ '^(history|old_|trash_)' AND relkind <> 'i'
              AND has_any_column_privilege('visitor', oid, 'SELECT')"""


def owners_dump(site):
    return site.primary.run("pg_dump", site.primary.dsn(site.database, "app"))


def test_revoke_on_the_parent_revokes(site):
    site.sql(f"""CREATE TABLE history (itemid int, clock int); CREATE INDEX ON history (itemid, clock);
        INSERT INTO history VALUES (1, {JANUARY});
        GRANT SELECT, INSERT, UPDATE (clock) ON history TO visitor WITH GRANT OPTION""")
    site.configure(premake=0)
    site.init()
    site.run("partition", "history", "--key", "clock")
    site.configure(premake=1, archive_after="1 year", keep_source="1 day")
    site.run("run")
    assert site.sql("SELECT count(*) FROM history", user="visitor") == [(1,)]
    site.sql("REVOKE ALL ON history FROM visitor")
    assert site.admin(READABLE) == []


def test_check_lists_the_grants_that_reach_further_than_the_parents(site):
    site.history()
    site.init()
    site.sql("""CREATE TABLE history_unpartitioned (LIKE history);
        GRANT SELECT ON ALL TABLES IN SCHEMA public TO visitor""")
    assert "REVOKE" not in site.findings()
    site.sql("ALTER TABLE history ENABLE ROW LEVEL SECURITY")
    assert "visitor has SELECT on public.history_unpartitioned and 2 more" in site.findings()
    site.sql("""ALTER TABLE history DISABLE ROW LEVEL SECURITY; REVOKE ALL ON history FROM visitor;
        GRANT SELECT (ns) ON history_y2018m02 TO PUBLIC""")
    revokes = re.findall("REVOKE .* CASCADE", site.findings())
    assert len(revokes) == 2
    site.sql(";".join(revokes))
    assert site.admin(READABLE) == []


def test_check_finds_what_a_conversion_left_after_the_parent_is_renamed(site):
    site.sql("""CREATE TABLE history (itemid bigint, clock integer NOT NULL);
                 INSERT INTO history VALUES (1, extract(epoch FROM now())); CREATE INDEX ON history (itemid, clock)""")
    site.init()
    site.run("partition", "history", "--key", "clock")
    site.sql(
        "ALTER TABLE history RENAME TO readings; GRANT SELECT ON history_unpartitioned TO visitor"
    )
    site.only("readings")
    assert "visitor has SELECT on public.history_unpartitioned" in site.attempt("check").out


def test_the_owners_pg_dump_goes_on_working(site, network):
    site.history()
    site.configure(keep_source="1 day")
    site.init()
    site.run("move", "2018-01")
    killed_at(site, network, "catch-up", "restore", "2018-01")
    dump = owners_dump(site)
    for table in ("copies", "log", "old_", "new_"):
        assert f"COPY archiver.{table}" in dump
    [(options,)] = site.admin("SELECT DISTINCT umoptions FROM pg_user_mapping")
    assert dict(option.split("=") for option in options)["password"] not in dump

    site.admin("REVOKE USAGE ON SCHEMA archiver FROM pg_database_owner")  # as in format 1
    assert "pg_dump fails" in site.findings()
    site.init()
    assert "COPY archiver.copies" in owners_dump(site)


def test_the_databases_owner_sees_no_rows_of_a_table_that_is_closed_to_them(site, network):
    site.history()
    site.admin(f"ALTER DATABASE {site.database} OWNER TO visitor")
    site.admin("GRANT CREATE ON SCHEMA public TO app")
    site.configure(keep_source="1 day")
    site.init()
    site.run("move", "2018-01")
    killed_at(site, network, "catch-up", "move", "2018-02")
    site.init()
    [(kept,)] = site.admin("SELECT tablename FROM pg_tables WHERE tablename ~ '^old_'")
    for table in ("log", kept):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="for table"):
            site.sql(f"TABLE archiver.{table}", user="visitor")
