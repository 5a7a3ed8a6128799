"""The end of a relocation: backing out, and keeping or dropping the source."""

import signal
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from tests.support.interruptions import COPYING, killed_at, slow_move
from tests.support.site import IN_JANUARY, eventually


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_and_cleans_up(site, stop):
    process = slow_move(site)
    process.send_signal(stop)
    output = process.communicate(timeout=15)[0]
    assert process.returncode == 1
    assert "interrupted" in output
    assert "Traceback" not in output
    assert site.leftovers() == []
    eventually(lambda: site.on_archive(COPYING) == site.admin(COPYING) == [(0,)], 5)


@pytest.mark.parametrize("command", [["move", "--abort"], ["move", "2018-01", "--abort"], ["run"]])
def test_backing_out(site, network, command):
    site.history()
    site.init()
    before = site.rows()
    killed_at(site, network, "catch-up", "move", "2018-01")
    assert site.leftovers() != []
    assert "stuck" in site.findings()
    site.sql(f"ALTER TABLE history ADD extra int; UPDATE history SET extra = 1 WHERE {IN_JANUARY}")
    site.sql("ALTER TABLE history DROP extra")
    site.run(*command)
    assert site.leftovers() == []
    assert site.tiers()["2018-01"] == "hot"
    assert site.rows() == before


def test_keep_source(site):
    site.configure(keep_source="7 days", premake=0)
    site.archived()
    [(kept,)] = site.admin(
        "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^old_' AND relkind = 'r'"
    )
    with pytest.raises(psycopg.Error, match="read-only"):
        site.admin(f"DELETE FROM {kept}")
    site.night(datetime.now(UTC) + timedelta(days=6))
    assert site.admin(f"SELECT count(*) FROM {kept}") == [(2232,)]
    site.night(datetime.now(UTC) + timedelta(days=8))
    assert site.leftovers() == []


def test_a_kept_source_outlives_a_damaged_archive(site, network):
    site.history()
    site.init()
    killed_at(site, network, "clean-up", "move", "2018-01")
    site.on_archive(f"DELETE FROM {site.stored()} WHERE itemid = 10001")
    assert "damaged" in site.run("move", "2018-01", code=1).err
    assert any(name.startswith("old_") for (name,) in site.leftovers())
