"""Writes and migrations that arrive while a partition is being copied."""

import pytest

from tests.support.proxy import PHASES
from tests.support.site import JANUARY


@pytest.mark.parametrize("phase", ["copy", "index", "catch-up"])
@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE history ADD note text DEFAULT 'x';"
        " UPDATE history SET note = 'y' WHERE itemid = 10001",
        f"TRUNCATE history_y2018m01; INSERT INTO history VALUES (1, {JANUARY}, 1, 1)",
        "ALTER TABLE history_y2018m01 DISABLE TRIGGER USER;"
        " DELETE FROM history WHERE itemid = 10001;"
        " ALTER TABLE history_y2018m01 ENABLE TRIGGER USER",
    ],
    ids=["alter", "truncate", "disable"],
)
def test_changes_that_the_log_cannot_show_restart_the_move(site, network, phase, change):
    site.history()
    site.init()
    expected = []
    network.at(*PHASES[phase], do=lambda: (site.sql(change), expected.extend(site.rows())))
    assert "starting over" in site.run("move", "2018-01").err
    assert site.rows() == expected
    assert site.leftovers() == []


def test_a_transaction_that_commits_late_and_replica_sessions_are_captured(site, network, layout):
    site.history()
    site.init()
    slow = site.connect("postgres")

    def begin():
        slow.execute("SET session_replication_role = replica")
        slow.execute(f"BEGIN; INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")
        site.sql(f"INSERT INTO history VALUES (2, {JANUARY}, 1, 1)")
        network.at(b"FROM pg_locks", do=lambda: slow.execute("COMMIT"))

    network.at(*PHASES["catch-up"], do=begin)
    site.run("move", "2018-01", "--layout", layout)
    assert site.value("SELECT count(*) FROM history WHERE itemid < 3") == 2
