"""Carrying logged changes to the copy."""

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
