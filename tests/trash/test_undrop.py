"""Partitions come back from the trash with the right rows, or stay in it."""

import pytest

from tests.support.refusals import assert_refused
from tests.support.site import FEBRUARY, IN_JANUARY, JANUARY, day


def drop_january(site):
    site.configure(drop_after="1 day", premake=0)
    assert "dropped public.history 2018-01" in site.night(day("2018-02-03"))
    assert site.tiers()["2018-01"] == "trash"


def test_a_local_partition_waits_in_the_trash_and_holds_nothing_up(site):
    site.history(key=True)
    site.sql("""CREATE TABLE items AS SELECT DISTINCT itemid FROM history;
        ALTER TABLE items ADD PRIMARY KEY (itemid);
        ALTER TABLE history ADD FOREIGN KEY (itemid) REFERENCES items ON DELETE CASCADE, ADD n serial;
        GRANT SELECT ON history_y2018m01 TO visitor""")
    site.init()
    drop_january(site)
    trashed = site.partitions()["2018-01"]
    assert trashed["bytes"] > 0
    assert not site.value(f"SELECT has_table_privilege('visitor', '{trashed['name']}', 'SELECT')")
    site.sql("DELETE FROM items; ALTER TABLE history DROP n")
    assert site.value(f"SELECT count(*) FROM {trashed['name']}") == 2232
    dump = site.primary.run("pg_dump", site.primary.dsn(site.database, "app"))
    assert f"COPY {trashed['name']}" in dump

    assert "purged" not in site.night(day("2018-02-09"))
    for drop_after in ("never", "100 years"):
        site.configure(drop_after=drop_after)
        assert "2018-01 is kept in the trash" in site.run("run", "--dry-run").err
        assert "purged" not in site.night(day("2018-02-11"))
    assert "2018-01 is kept in the trash" in site.findings()
    site.configure(drop_after="1 day")
    assert "purged public.history 2018-01" in site.night(day("2018-02-11"))
    assert site.value(f"SELECT to_regclass('{trashed['name']}')") is None
    assert "2018-01" not in site.tiers()


def test_a_local_partition_comes_back_as_it_was(site):
    site.history(key=True)
    site.sql("""COMMENT ON TABLE history_y2018m01 IS 'cold'; CREATE INDEX own ON history_y2018m01 (ns);
        ALTER TABLE history_y2018m01 SET (fillfactor = 70), ADD CHECK (ns >= 0);
        CREATE TABLE items AS SELECT DISTINCT itemid FROM history;
        ALTER TABLE items ADD PRIMARY KEY (itemid);
        ALTER TABLE history ADD FOREIGN KEY (itemid) REFERENCES items,
            ADD twice float8 GENERATED ALWAYS AS (value * 2) STORED;
        GRANT SELECT ON history, history_y2018m01 TO visitor""")
    site.configure(keep_source="1 day")
    site.init()
    before = site.dump("--table=history*"), site.rows()
    drop_january(site)
    site.run("undrop", "2018-01")
    assert (site.dump("--table=history*"), site.rows()) == before
    assert site.leftovers() == []


def test_a_local_partition_catches_up_with_migrations(site):
    site.history()
    site.sql("CREATE TABLE twin AS TABLE history")
    site.init()
    drop_january(site)
    for table in ("history", "twin"):
        site.sql(f"""ALTER TABLE {table} RENAME value TO old; ALTER TABLE {table} DROP ns;
            ALTER TABLE {table} ADD value float8, ADD ns int, ADD ok bool NOT NULL DEFAULT true;
            ALTER TABLE {table} ALTER ok SET DEFAULT false""")
    site.run("undrop", "2018-01")
    assert site.rows() == site.rows("twin")


@pytest.mark.parametrize(
    ("migration", "saying"),
    [
        ("ALTER value TYPE float8 USING value * 1000", "may have changed the values of value"),
        ("ADD luck float8 DEFAULT random()", "would have in the new column luck"),
        (f"ADD CONSTRAINT recent CHECK (clock >= {FEBRUARY})", '"recent"'),
    ],
)
def test_no_value_is_guessed(site, migration, saying):
    site.history(series=1)
    site.init()
    drop_january(site)
    site.sql(f"ALTER TABLE history {migration}")
    assert_refused(site, "undrop", "2018-01", saying=saying)
    assert site.tiers()["2018-01"] == "trash"


@pytest.mark.parametrize("tier", ["hot", "archived"])
@pytest.mark.parametrize("fallback", ["default", "catch-all"])
def test_late_rows_are_merged(site, tier, fallback):
    site.history(series=1, key=True)
    site.sql("CREATE TABLE rest PARTITION OF history DEFAULT")
    site.init("--move-keys")
    if fallback == "catch-all":
        site.run("partition", "history", "--replace-default")
    if tier == "archived":
        site.run("move", "2018-01")
    [first] = site.sql(f"SELECT itemid, clock, ns FROM history WHERE {IN_JANUARY} LIMIT 1")
    rows = site.rows()
    drop_january(site)
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1), (2, 5, 2, 2)")
    site.sql("INSERT INTO history VALUES (%s, %s, 0, %s)", first)
    assert "skipped 1" in site.run("undrop", "2018-01").out
    assert site.rows() == sorted([*rows, f"(1,{JANUARY},1,1)", "(2,5,2,2)"])
    assert site.tiers()["2018-01"] == tier
    assert site.leftovers() == []


def test_a_partitioned_partition_goes_whole(site):
    site.history(months=["2018-02"], series=1)
    site.sql(f"""CREATE TABLE january PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY})
            PARTITION BY LIST (itemid);
        CREATE TABLE january_all PARTITION OF january DEFAULT;
        INSERT INTO history VALUES (1, {JANUARY}, 1, 1)""")
    site.init()
    rows = site.rows()
    drop_january(site)
    assert site.value("SELECT to_regclass('january_all')") is None
    site.run("undrop", "2018-01")
    assert site.rows() == rows


def test_trash_that_has_lost_its_parent_is_reported(site):
    site.history(series=1)
    site.init()
    drop_january(site)
    name = site.partitions()["2018-01"]["name"]
    site.sql("DROP TABLE history")
    assert f"DROP TABLE {name}" in site.run("check", code=3).out
    assert name in site.run("uninstall", code=1).err
    site.sql(f"DROP TABLE {name}")
    site.run("uninstall")
