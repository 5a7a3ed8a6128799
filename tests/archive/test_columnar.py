import psycopg
import pytest

from tests.support.site import FEBRUARY, IN_JANUARY, JANUARY


def batches(site, what):
    return site.on_stored(f"SELECT {what} FROM {{}}_batches")[0]


def test_an_hour_unpacks_one_bucket(site):
    site.archived("columnar", step=60, months=["2018-01"])
    assert batches(site, "count(DISTINCT archiver_bucket)")[0] > 4
    hour = f"itemid = 10001 AND clock >= {JANUARY + 3600} AND clock < {JANUARY + 7200}"
    plan = site.on_stored(f"SET constraint_exclusion = on; EXPLAIN SELECT * FROM {{}} WHERE {hour}")
    assert sum("ProjectSet" in line for (line,) in plan) == 1
    assert site.value(f"SELECT count(*) FROM history WHERE {hour}") == 60


@pytest.mark.parametrize(
    "rows",
    [
        f"SELECT i, {JANUARY} + i, NULL FROM generate_series(1, 50000) i",
        f"SELECT 1, {JANUARY} + i, NULL FROM generate_series(1, 300000) i",
        f"SELECT 1, {JANUARY}, 'same' FROM generate_series(1, 300000) i",
        f"SELECT i % 2, {JANUARY} + i, repeat(md5(i::text), 3000) FROM generate_series(1, 300) i",
        f"SELECT 1, CASE WHEN i % 3 = 0 THEN {FEBRUARY} - i ELSE {JANUARY} + i * i END,"
        " '' FROM generate_series(1, 1500) i",
    ],
    ids=["sparse", "dense", "one instant", "wide", "irregular"],
)
def test_batches_stay_small_whatever_the_data(site, rows):
    site.sql(f"""CREATE TABLE history (itemid int, clock int, note text) PARTITION BY RANGE (clock);
        CREATE TABLE history_y2018m01 PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
        INSERT INTO history {rows}""")
    site.configure(order_by=["itemid", "clock"], layout="columnar")
    site.init()
    summary = "SELECT count(*), sum(hashtext(h::text)) FROM history h"
    before = site.sql(summary)
    site.run("move", "2018-01")
    assert site.sql(summary) == before
    assert batches(site, "max(length(note::text) + 4 * archiver_rows)")[0] < 1_300_000


def test_statements_that_need_a_ctid_fail_and_change_nothing(site):
    before = site.archived("columnar")
    for statement in (
        f"DELETE FROM history WHERE {IN_JANUARY} AND random() < 2",
        f"UPDATE history SET value = random() WHERE {IN_JANUARY}",
        f"SELECT * FROM history WHERE {IN_JANUARY} FOR UPDATE",
    ):
        with pytest.raises(psycopg.Error):
            site.sql(statement)
    assert site.rows() == before


def test_copy_and_true_row_counts(site):
    site.archived("columnar")
    with site.connect().cursor() as cursor:
        with cursor.copy("COPY history FROM STDIN") as copy:
            for value in (1, 1, 2):
                copy.write_row((1, JANUARY, value, 0))
        assert cursor.rowcount == 3
    site.run("compact", "2018-01")
    update = "UPDATE history SET value = value + 1 WHERE itemid = 1 RETURNING value"
    assert sorted(site.sql(update)) == [(2,), (2,), (3,)]
    assert site.sql("DELETE FROM history WHERE itemid = 1 AND value = 2") == 2
    assert site.sql("SELECT value FROM history WHERE itemid = 1") == [(3,)]


def test_compact_converts_between_layouts(site):
    site.history()
    site.init()
    before = site.rows()
    site.run("move", "2018-01")
    for layout in ("columnar", "rows"):
        site.run("compact", "2018-01", "--layout", layout)
        site.run("compact", "2018-01")
        assert site.partitions()["2018-01"]["layout"] == layout
        assert site.rows() == before
    assert site.leftovers() == []


def test_what_the_layout_cannot_hold(site):
    site.history()
    site.configure(layout="columnar")
    site.init()
    site.sql(f"CREATE TABLE ancient PARTITION OF history FOR VALUES FROM (MINVALUE) TO ({JANUARY})")
    site.configure(archive_after="1 day")
    site.sql("""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER audit AFTER DELETE ON history FOR EACH ROW EXECUTE FUNCTION f()""")
    assert "trigger audit" in site.run("move", "2018-01", code=1).err
    site.sql("DROP TRIGGER audit ON history")
    assert "needs bounds" in site.run("run", code=1).err
    site.configure(layout="rows")
    assert "moved public.history ..2017-12-31" in site.run("run").out
