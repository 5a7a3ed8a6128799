"""`erase` reaches what outlives the rows: exported files and rollups."""

from tests.support import exports
from tests.support.erasure import MARKER, fill, traces
from tests.support.site import day


def test_rollups_and_exports_of_live_dropped_and_purged_periods(site):
    place = site.folder / "lake"
    fill(site, ["01", "02", "03", "04"])
    site.configure(export_to=str(place), rollups=["1 day"], create_partitions=False)
    site.init()
    site.run("partition", "history", "--key", "clock")
    site.run("move", "2018-03", "--layout", "columnar")
    site.configure(drop_after="2 months")
    site.night(day("2018-04-02"))
    site.night(day("2018-05-02"))
    assert list(site.tiers().items())[:2] == [("2018-02", "trash"), ("2018-03", "archived")]
    site.sql("DROP TABLE history_unpartitioned; ANALYZE history_1d")
    assert {"history_1d", "statistics of history_1d"} <= traces(site)
    assert exports.count(place, f"who = '{MARKER}'") == 150
    buckets = [row for row in site.rows("history_1d") if MARKER not in row]

    command = ["erase", "--table", "history", "--where", f"who = '{MARKER}'"]
    assert "would delete 50 rows from the export" in site.run(*command, "--dry-run").out
    site.run(*command)
    assert traces(site) == set()
    assert (exports.count(place, f"who = '{MARKER}'"), exports.count(place)) == (0, 300)
    assert [row for row in site.rows("history_1d") if row in buckets] == buckets
    assert site.value(f"SELECT count(*) FROM history_1d WHERE who = '{MARKER}'") == 0
