"""Sorting on the archive: any table arrives whole and in order, and the primary spares its disk."""

import pytest

from tests.support.proxy import PHASES
from tests.support.site import FEBRUARY, JANUARY

SUMMARY = "SELECT count(*), sum(hashtext(h::text)) FROM history h"
IN_TIME = f"{JANUARY} + i"
SHUFFLED = f"{JANUARY} + (hashint4(i) & 1048575)"
# The type of a further column, the rows for each i, and whether they travel as packets.
TABLES = {
    "in time order": ("float8", f"i % 7, {IN_TIME}, i", True),
    "in no order": ("text", f"i % 7, {SHUFFLED}, i", True),
    "a few late rows": ("numeric", f"i % 7, {IN_TIME} + (i % 9001 <> 0)::int * 9999, i", True),
    "one series after another": ("int", f"i / 9000, {JANUARY} + i % 9000, i", True),
    "one series": ("int", f"1, {IN_TIME}, i", True),
    "nulls": ("int", f"nullif(i % 7, 3), {IN_TIME}, nullif(i % 3, 0)", True),
    "some large values": (
        "text",
        f"i % 7, {IN_TIME}, repeat(md5(i::text), CASE WHEN i % 500 = 0 THEN 5000 ELSE 1 END)",
        True,
    ),
    "a composite": (
        "pair",
        f"i % 7, {SHUFFLED}, CASE WHEN i % 5 > 0 THEN (i, NULL)::pair END",
        True,
    ),
    "a row a series": ("int", f"hashint4(i), {IN_TIME}, i", False),
    "wide rows": ("text", f"i % 7, {SHUFFLED}, repeat(md5(i::text), 20)", False),
    "arrays": ("int[]", f"i % 7, {SHUFFLED}, array_fill(i, ARRAY[i % 3])", False),
}


def create(site, kind, values, rows):
    site.sql(f"""CREATE TYPE pair AS (a int, b text);
        CREATE TABLE history (itemid int, clock int, value {kind}) PARTITION BY RANGE (clock);
        CREATE TABLE history_y2018m01 PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
        INSERT INTO history SELECT {values} FROM generate_series(1, {rows}) AS i; ANALYZE history""")
    site.configure(order_by=["itemid", "clock"])
    site.init()


def assert_in_order(site, layout):
    if layout == "rows":
        out_of_order = """WITH ranked AS (SELECT rank() OVER (ORDER BY itemid, clock) AS n, ctid AS place FROM {})
            SELECT count(*) FROM (SELECT n < lag(n) OVER (ORDER BY place) AS early FROM ranked) AS t WHERE early"""
    else:
        out_of_order = """SELECT count(*) FROM {}_batches, generate_series(2, archiver_rows) AS i
                          WHERE archiver_step + clock[i] < clock[i - 1]"""
    assert site.on_stored(out_of_order) == [(0,)]


@pytest.mark.layouts_take_turns
@pytest.mark.parametrize("name", TABLES)
def test_any_table_arrives_whole_and_in_order(site, network, layout, name):
    kind, values, is_packed = TABLES[name]
    create(site, kind, values, 40_000)
    before, spooled = site.sql(SUMMARY), []
    arrays = "SELECT count(*) FROM pg_attribute WHERE attname = 'archiver_page'"
    network.at(*PHASES["load"], do=lambda: spooled.extend(site.on_archive(arrays)))
    site.run("move", "2018-01", "--layout", layout)
    assert spooled == [(is_packed,)]
    assert site.sql(SUMMARY) == before
    assert_in_order(site, layout)
    assert site.leftovers() == []


@pytest.mark.layouts_take_turns
@pytest.mark.parametrize(
    "kind",
    ["side", "known_side", "label", "varchar(9)", 'text COLLATE "POSIX"', "bytea", "numeric"],
)
def test_any_series_is_kept_as_it_is(site, layout, kind):
    site.sql(f"""CREATE TYPE side AS ENUM ('2.0', '1.00', '1.0'); CREATE DOMAIN known_side AS side;
        CREATE DOMAIN label AS text CHECK (VALUE <> '');
        CREATE TABLE history (itemid {kind}, clock int, value label) PARTITION BY RANGE (clock);
        CREATE TABLE history_y2018m01 PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
        INSERT INTO history SELECT (ARRAY['1.0', '1.00', '2.0'])[i % 4]::{kind}, {IN_TIME}, i FROM generate_series(1, 3000) AS i""")
    site.configure(order_by=["itemid", "clock"])
    site.init()
    before = site.rows()
    site.run("move", "2018-01", "--layout", layout)
    assert site.rows() == before


def test_hundreds_of_empty_columns(site):
    create(site, *TABLES["in time order"][:2], 40_000)
    site.sql("ALTER TABLE history " + ", ".join(f"ADD extra_{n} int" for n in range(500)))
    site.settings["primary"]["lock_budget"] = "2 s"  # on a busy machine, such a swap needs it
    assert "40,000 rows proven" in site.run("move", "2018-01").out


def test_the_primary_can_sort_instead(site, layout):
    create(site, *TABLES["in no order"][:2], 40_000)
    site.configure(sort_on="primary")
    before = site.sql(SUMMARY)
    site.run("move", "2018-01", "--layout", layout)
    assert site.sql(SUMMARY) == before
    assert_in_order(site, layout)


@pytest.mark.layouts_take_turns
@pytest.mark.parametrize("name", ["in no order", "a row a series"])
def test_a_primary_without_temporary_space_can_move(site, layout, name):
    kind, values, _ = TABLES[name]
    create(site, kind, values, 1000)
    site.sql(f"""ALTER TABLE history_y2018m01 SET (autovacuum_enabled = off);  -- so the statistics are stale
                 INSERT INTO history SELECT {values} FROM generate_series(1001, 700000) AS i""")
    site.admin(f"ALTER DATABASE {site.database} SET temp_file_limit = '1MB'")
    site.configure(sort_on="primary")
    assert "temp_file_limit" in site.run("move", "2018-01", "--layout", layout, code=1).err
    del site.settings["tables"]["history"]["sort_on"]
    assert "700,000 rows proven" in site.run("move", "2018-01", "--layout", layout).out


def test_the_primarys_snapshot_ends_before_the_archive_sorts(site, network):
    site.history()
    site.init()
    snapshots, held = [], "SELECT count(backend_xmin) FROM pg_stat_activity"
    ours = f"{held} WHERE datname = current_database() AND usename = 'tool'"
    network.at(*PHASES["load"], do=lambda: snapshots.extend(site.admin(ours)))
    site.run("move", "2018-01")
    assert snapshots == [(0,)]


def test_a_crash_that_empties_the_spool_loses_nothing(site, network, layout):
    site.history()
    site.configure(layout=layout)
    site.init()
    before = site.rows()
    network.at(*PHASES["load"], do=lambda: (site.archive.stop(), site.archive.start()))
    assert "lost the connection" in site.run("move", "2018-01", code=1).err
    site.run("move", "2018-01")
    assert site.rows() == before
    assert site.leftovers() == []
