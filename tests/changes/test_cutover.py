"""The swap, and those who read or write at that moment."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.proxy import PHASES
from tests.support.site import IN_JANUARY, JANUARY, eventually


def test_a_write_queued_on_the_partitions_name_is_kept(site, network):
    site.history()
    site.init()
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    site.settings["primary"]["lock_budget"] = "5 s"
    with ThreadPoolExecutor(1) as pool:

        def queue():
            pool.submit(site.sql, f"INSERT INTO history_y2018m01 VALUES (1, {JANUARY}, 1, 1)")
            eventually(lambda: site.value(waiting))

        network.at(*PHASES["swap"], do=queue)
        site.run("move", "2018-01")
    assert site.value("SELECT count(*) FROM history WHERE itemid = 1") == 1


@pytest.mark.parametrize(
    "reading",
    [
        "SELECT count(*) FROM other",
        "SELECT count(*) FROM history_y2018m02",
        "SAVEPOINT s; SELECT count(*) FROM history_y2018m02; ROLLBACK TO s",
    ],
    ids=["another table", "another month", "in a savepoint"],
)
def test_a_reader_with_an_old_remote_snapshot_sees_every_row(site, network, reading):
    site.history()
    site.history(table="other")
    site.configure("other")
    site.impatient()
    site.init()
    site.run("move", "2018-02")
    reader, count = site.connect(), f"SELECT count(*) FROM history WHERE {IN_JANUARY}"

    def open_snapshot():
        reader.execute(f"BEGIN; {reading}")
        site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")

    network.at(*PHASES["index"], do=open_snapshot)
    refused = site.run("move", "2018-01", "--table", "history", code=1)
    assert "would miss the latest changes" in refused.err
    assert reader.execute(count).fetchone() == (2233,)

    # With nothing to replay, an old snapshot sees every row.
    reader.execute("COMMIT; BEGIN; SELECT count(*) FROM other")
    site.run("move", "2018-01", "--table", "history")
    assert reader.execute(count).fetchone() == (2233,)


def test_a_snapshot_from_just_before_the_last_batch_holds_the_swap_back(site, network):
    site.history()
    site.history(table="other")
    site.configure("other")
    site.impatient()
    site.settings["primary"]["lock_budget"] = "2 s"
    site.init()
    site.run("move", "2018-02", "--table", "other")
    reader = site.connect()

    def open_snapshot():
        reader.execute("BEGIN; SELECT count(*) FROM other")
        site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")

    network.at(*PHASES["catch-up"], b"SHARE UPDATE EXCLUSIVE", do=open_snapshot)
    refused = site.run("move", "2018-01", "--table", "history", code=1)
    assert "would miss the latest changes" in refused.err
    assert reader.execute(f"SELECT count(*) FROM history WHERE {IN_JANUARY}").fetchone() == (2233,)


def test_work_that_another_archiver_has_abandoned_is_not_swapped_in(site, network):
    """Abandoning begins with this mark, and goes on to drop the copy."""
    site.history()
    site.init()
    before = site.dump("--schema=public"), site.rows()
    mark = "UPDATE archiver.attempts SET state = 'abandoned'"
    network.at(*PHASES["catch-up"], do=lambda: site.admin(mark))
    assert "another archiver has abandoned" in site.run("move", "2018-01", code=1).err
    assert (site.dump("--schema=public"), site.rows()) == before
    assert site.leftovers() == []
