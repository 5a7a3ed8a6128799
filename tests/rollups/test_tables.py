"""The rollup tables follow their parent's privileges and migrations."""

import psycopg
import pytest

from tests.support.rollups import agree, assert_same
from tests.support.site import JANUARY, day


def start(site):
    site.history(series=2, step=7200)
    site.configure(rollups=["1 hour", "1 day"], create_partitions=False)
    site.init()


def test_they_are_as_readable_as_the_parent(site):
    start(site)
    site.admin("ALTER DEFAULT PRIVILEGES FOR ROLE tool GRANT ALL ON TABLES TO PUBLIC")
    site.sql("CREATE TABLE history_1d ()")
    assert "the name public.history_1d is taken" in site.run("run", "--dry-run", code=1).err
    site.sql("DROP TABLE history_1d")
    site.run("run")

    assert "rollup public.history_1d: " in site.run("status").out

    def may(what="SELECT * FROM history_1h"):
        try:
            return bool(site.sql(what, user="visitor"))
        except psycopg.errors.InsufficientPrivilege:
            return False

    assert not may()
    site.sql("GRANT ALL ON history_1h TO visitor")
    assert not may()
    site.sql("GRANT ALL ON history TO visitor")
    assert may()
    assert not may("DELETE FROM history_1h")
    site.sql("ALTER TABLE history ENABLE ROW LEVEL SECURITY")
    assert not may()
    assert "it has row security" in site.findings()
    site.sql("ALTER TABLE history DISABLE ROW LEVEL SECURITY")
    assert may()
    site.sql("REVOKE ALL ON history FROM visitor; GRANT SELECT (itemid, ns) ON history TO visitor")
    assert may("SELECT itemid, ns_max FROM history_1h")
    assert not may("SELECT value_max FROM history_1h")

    # Writers need nothing of ours, and the owner's backup goes on working.
    site.sql("GRANT INSERT ON history TO visitor")
    assert may(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 0)")
    site.primary.run("pg_dump", site.primary.dsn(site.database, "app"))

    site.admin("ALTER EVENT TRIGGER archiver_share DISABLE")
    site.sql("REVOKE ALL ON history FROM visitor")
    assert "do not have its privileges" in site.run("check", code=1).out
    site.run("run")
    assert not may("SELECT itemid FROM history_1h")
    agree(site)


def test_they_follow_migrations(site):
    start(site)
    site.configure(layout="columnar")
    site.run("move", "2018-01")
    site.run("run")
    site.sql("""ALTER TABLE history RENAME value TO x; ALTER TABLE history RENAME ns TO value;
                ALTER TABLE history RENAME x TO ns; ALTER TABLE history RENAME clock TO at""")
    site.sql(
        f"INSERT INTO history VALUES (1, {JANUARY}, 1, 0); ALTER TABLE history RENAME at TO clock"
    )
    assert site.run("run").out.count("rolled up") == 1  # only the late row
    agree(site)

    site.sql("""ALTER TABLE history ALTER value TYPE bigint, DROP ns, ADD price numeric DEFAULT 1.50,
                ADD note text""")
    site.sql(f"UPDATE history SET price = 7 WHERE clock < {JANUARY + 9000}")
    site.run("run")
    agree(site, values=("value", "price"))
    assert "nothing to do" in site.run("run").out
    with pytest.raises(psycopg.errors.UndefinedColumn):
        site.sql("SELECT ns_min FROM history_1h")

    site.run("offline")
    site.sql(f"INSERT INTO history VALUES (2, {JANUARY}, 1)")
    assert "rolled up" not in site.run("run").out
    site.run("online")
    site.sql("ALTER TABLE history ALTER value TYPE integer")
    site.configure(timezone="Asia/Kolkata")
    site.run("run")
    agree(site, values=("value", "price"), zone="Asia/Kolkata")

    site.sql("ALTER TABLE history RENAME TO readings; DROP TABLE history_1h")
    site.only("readings", rollups=["1 day"], create_partitions=False, order_by=["clock"])
    site.configure("readings", drop_after="1 month")
    site.night(day("2018-03-02"))
    assert site.value("SELECT sum(price_count) FROM readings_1d") > site.value(
        "SELECT count(*) FROM readings"
    )
    site.sql("ALTER TABLE readings RENAME TO history")
    site.only("history", rollups=["1 day"], create_partitions=False)
    site.run("run")
    assert_same(site.sql("SELECT count(*) FROM history_1d"), [(59,)])
