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


@pytest.mark.parametrize("touched", ["other", "history_y2018m02", "history"])
def test_a_reader_with_an_old_remote_snapshot_sees_every_row(site, network, touched):
    site.history()
    site.history(table="other")
    site.configure("other")
    site.impatient()
    site.init()
    site.run("move", "2018-02")
    reader = site.connect()

    def open_snapshot():
        reader.execute(f"BEGIN; SELECT count(*) FROM {touched}")
        site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")

    network.at(*PHASES["index"], do=open_snapshot)
    site.run("move", "2018-01", "--table", "history", code=0 if touched == "other" else 1)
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
