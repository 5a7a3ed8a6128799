"""Carrying logged changes to the copy."""

import pytest

from tests.support.proxy import PHASES
from tests.support.site import JANUARY


def test_deleting_some_of_many_duplicates(site, network, layout):
    site.history()
    site.sql(f"INSERT INTO history SELECT 1, {JANUARY}, 1, 1 FROM generate_series(1, 5)")
    site.init()
    two = "DELETE FROM history_y2018m01 WHERE ctid IN (SELECT ctid FROM history_y2018m01 WHERE itemid = 1 LIMIT 2)"
    network.at(*PHASES["index"], do=lambda: site.sql(two))
    site.run("move", "2018-01", "--layout", layout)
    assert site.value("SELECT count(*) FROM history WHERE itemid = 1") == 3


def test_a_copy_that_lacks_a_deleted_row_is_never_swapped_in(site, network, layout):
    """The copy loses a row after its proof, and the application then deletes that very row."""
    site.history()
    site.init()
    expected = []

    def lose_and_delete():
        [(copy,)] = site.on_archive(
            "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^history_y2018m01_[0-9a-f]+$'"
        )
        assert site.on_archive(f"DELETE FROM {copy} WHERE archiver_2_clock = {JANUARY}") == 1
        assert site.sql(f"DELETE FROM history WHERE clock < {JANUARY + 3600}") == 3
        expected.extend(site.rows())

    network.at(*PHASES["catch-up"], do=lose_and_delete)
    error = site.run("move", "2018-01", "--layout", layout, code=1).err
    assert "the copy has 2 of the 3 rows that were deleted meanwhile" in error
    assert site.tiers()["2018-01"] == "hot"
    assert site.rows() == expected
    assert site.leftovers() == []
    site.run("move", "2018-01", "--layout", layout)
    assert site.rows() == expected


@pytest.mark.parametrize("command", ["rows", "columnar", "partition"])
def test_one_large_update(site, network, command):
    """With NULLs in the series and one time for all, no index or hash of those can tell rows apart."""
    site.history(series=1)
    site.sql(f"""ALTER TABLE history ALTER itemid DROP NOT NULL; INSERT INTO history
                 SELECT nullif(i % 3, 0), {JANUARY}, 0, i / 2 FROM generate_series(1, 30000) i""")
    arguments = ("move", "2018-01", "--layout", command)
    if command == "partition":
        site.sql("""CREATE TABLE plain AS TABLE history; DROP TABLE history;
                    ALTER TABLE plain RENAME TO history""")
        arguments = ("partition", "history", "--key", "clock")
    site.init()
    expected = []

    def change():
        site.sql("UPDATE history SET value = -1 WHERE ns % 4 > 0")
        site.sql("DELETE FROM history WHERE ns % 10 = 0")
        expected.extend(site.rows())

    network.at(*PHASES["catch-up"], do=change)
    site.run(*arguments)
    assert site.rows() == expected
    assert site.leftovers() == []


def test_large_batches_keep_a_unique_key(site, network, layout):
    """Rows that the source has checked go in unsearched; a stand-in's are searched part by part."""
    site.history(series=1, key=True)
    site.init("--move-keys")
    add = (
        f"INSERT INTO history SELECT i % 50, {JANUARY} + i, 0, 0 FROM generate_series({{}}, {{}}) i"
    )
    network.at(*PHASES["catch-up"], do=lambda: site.sql(add.format(1, 3000)))
    site.run("move", "2018-01", "--layout", layout)
    assert site.sql(add.format(2999, 3001) + " ON CONFLICT DO NOTHING") == 1
    site.run("offline")
    site.sql(add.format(1, 7000))
    assert "skipped 3,001 rows" in site.run("online").out
    assert site.value("SELECT count(*) FROM history WHERE itemid < 50") == 7000
