"""Uniqueness on archived partitions."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.errors import CheckViolation, NotNullViolation, UniqueViolation

from tests.support.site import JANUARY, eventually
from tests.support.twin import Twins

NEW = f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)"


@pytest.fixture
def taken(site, layout):
    """A key among the rows that were loaded in bulk."""
    site.archived(layout, key=True)
    return site.sql("SELECT itemid, clock, ns FROM history_y2018m01 ORDER BY 1, 2 LIMIT 1")[0]


def test_duplicates_are_refused(site, taken):
    site.sql(NEW)
    before = site.rows()
    for key in (taken, (1, JANUARY, 0)):
        with pytest.raises(UniqueViolation):
            site.sql("INSERT INTO history (itemid, clock, ns, value) VALUES (%s, %s, %s, 7)", key)
        with (
            pytest.raises(UniqueViolation),
            site.connect()
            .cursor()
            .copy("COPY history (itemid, clock, ns, value) FROM STDIN") as copy,
        ):
            copy.write_row((*key, 7))
        with pytest.raises(UniqueViolation):
            site.sql(
                "UPDATE history SET itemid = {}, clock = {}, ns = {}".format(*key)
                + f" WHERE itemid = 10001 AND clock = {JANUARY + 7}"
            )
    assert site.rows() == before
    site.run("verify")


def test_on_conflict_do_nothing(site, taken):
    both = "INSERT INTO history (itemid, clock, ns, value) VALUES (%s, %s, %s, 7), (1, {0}, 0, 7), (1, {0}, 0, 8) ON CONFLICT DO NOTHING"
    assert site.sql(both.format(JANUARY) + " RETURNING itemid", taken) == [(1,)]
    assert site.sql(both.format(JANUARY), taken) == 0
    site.run("verify")


def test_on_conflict_do_nothing_excuses_no_other_violation(site, taken):
    site.sql("ALTER TABLE history ADD CHECK (value > -1)")
    site.sql(NEW)
    insert = "INSERT INTO history (itemid, clock, ns, value) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    for key in (taken, (1, JANUARY, 0)):
        with pytest.raises(NotNullViolation, match='column "value" of relation "history"'):
            site.sql(insert, (*key, None))
        with pytest.raises(CheckViolation):
            site.sql(insert, (*key, -1))
        assert site.sql(insert, (*key, 7)) == 0
    site.sql("ALTER TABLE history ALTER value DROP NOT NULL")
    assert site.sql(insert, (2, JANUARY, 0, None)) == 1


def test_nor_does_it_excuse_one_on_a_generated_column(site, layout):
    setup = """ALTER TABLE history ADD PRIMARY KEY (itemid, clock), ADD cost numeric(4, 1) NOT NULL
               GENERATED ALWAYS AS (price * 2) STORED CHECK (cost <> 0.1)"""
    twins = Twins(site, layout, setup)
    for itemid in (10000, 1, 1):  # a key in the bulk, a new one, and one among the late rows
        for price in ("NULL", 0.06, 999, 1):  # 0.12 is stored as 0.1, and 1998 does not fit
            twins.both(
                "INSERT INTO history (itemid, clock, value, ns, price)"
                f" VALUES ({itemid}, {JANUARY}, 0, 0, {price}) ON CONFLICT DO NOTHING"
            )
    twins.agree()
    site.run("verify")


def test_a_key_is_free_once_its_row_has_left(site, taken):
    where = "WHERE itemid = {} AND clock = {} AND ns = {}".format(*taken)
    again = "INSERT INTO history (itemid, clock, ns, value) VALUES (%s, %s, %s, 7)"
    assert site.sql(f"UPDATE history SET value = 5 {where}") == 1
    with pytest.raises(UniqueViolation):
        site.sql(again, taken)
    for leave in ("UPDATE history SET itemid = 1", "DELETE FROM history"):
        assert site.sql(f"{leave} {where}") == 1
        assert site.sql(again, taken) == 1


def test_two_racing_writers(site, taken):
    first = site.connect()
    first.execute(f"BEGIN; {NEW}")
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(site.sql, NEW)
        eventually(lambda: site.on_archive("SELECT FROM pg_locks WHERE NOT granted"))
        first.execute("COMMIT")
        assert isinstance(second.exception(), UniqueViolation)


def test_the_key_costs_almost_nothing(site):
    site.history(series=20, step=300, key=True)
    site.history(series=20, step=300, table="keyless")
    site.configure("keyless")
    site.init("--move-keys")
    site.run("move", "2018-01")
    size = "SELECT pg_total_relation_size('{}')"
    keyed, keyless = (
        site.on_archive(size.format(site.stored(f"{t}_y2018m01")))[0][0]
        for t in ("history", "keyless")
    )
    assert keyed <= keyless * 1.03


def test_a_key_off_the_sort_order_keeps_a_btree(site):
    site.history(key=True)
    site.sql("CREATE UNIQUE INDEX ON history (clock, ns)")
    site.init("--move-keys")
    assert "cannot enforce" in site.run("move", "2018-01", "--layout", "columnar", code=1).err
    site.run("move", "2018-01")
    with pytest.raises(UniqueViolation):
        site.sql("INSERT INTO history SELECT 1, clock, 0, ns FROM history_y2018m01 LIMIT 1")
