"""The end of a relocation: backing out, and keeping or dropping the source."""

import signal
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from tests.support.interruptions import COPYING, killed_at, slow_move
from tests.support.proxy import PHASES
from tests.support.site import IN_JANUARY, JANUARY, eventually

CHANGED = "the source of public.history 2018-01 has changes that its copy lacks"


def old_source(site):
    """The table on the primary that a swap has taken out of the parent."""
    [(name,)] = site.admin(
        "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^old_' AND relkind = 'r'"
    )
    return name


def assert_kept_until_dropped_by_hand(site, changed_row):
    source, before = old_source(site), site.rows()
    assert CHANGED in site.run("run", code=1).err
    assert site.admin(f"SELECT count(*) FROM {source} WHERE {changed_row}") == [(1,)]
    site.admin(f"DROP TABLE {source}")
    site.run("run")
    assert site.tiers()["2018-01"] == "archived"
    assert site.rows() == before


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
    kept = old_source(site)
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
    site.on_stored("DELETE FROM {} WHERE itemid = 10001")
    assert "damaged" in site.run("move", "2018-01", code=1).err
    assert any(name.startswith("old_") for (name,) in site.leftovers())


def test_keep_source_on_an_archive(site, layout):
    before = site.archived(layout)
    site.configure(keep_source="7 days", premake=0)
    kept = site.stored()
    site.run("compact", "2018-01")
    assert site.stored() != kept

    [(link_role,)] = site.admin("""SELECT DISTINCT option_value FROM pg_user_mappings,
                                   pg_options_to_table(umoptions) WHERE option_name = 'user'""")
    for write in (
        f"INSERT INTO {{}} VALUES (1, {JANUARY}, 0, 0)",
        "UPDATE {} SET archiver_3_value = 1 WHERE archiver_1_itemid = 1",
        "DELETE FROM {} WHERE archiver_1_itemid = 1",
    ):
        as_link = f"SET SESSION AUTHORIZATION {link_role}; {write}"
        assert site.on_archive(as_link.format(site.stored())) == 1
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            site.on_archive(as_link.format(kept))

    site.night(datetime.now(UTC) + timedelta(days=6))
    assert site.on_archive(f"SELECT count(*) FROM {kept}") == [(2232,)]
    site.night(datetime.now(UTC) + timedelta(days=8))
    assert site.on_archive(f"SELECT to_regclass('{kept}')") == [(None,)]
    assert site.rows() == before
    assert site.leftovers() == []


def test_a_source_with_a_logged_write_after_the_swap_is_kept(site, network):
    """The move has only just proven its copy, so nothing but the log shows the write."""
    site.history()
    site.init()

    def write_as_a_subscriber():  # whom the write protection does not stop
        site.admin(f"""SET session_replication_role = replica;
                       INSERT INTO {old_source(site)} VALUES (1, {JANUARY}, 1, 1)""")

    network.at(*PHASES["clean-up"], do=write_as_a_subscriber)
    assert CHANGED in site.run("move", "2018-01", code=1).err
    assert_kept_until_dropped_by_hand(site, "itemid = 1")
    assert site.leftovers() == []


def test_a_source_with_an_unlogged_change_after_the_swap_is_kept(site, network):
    """With the log empty and as many rows as before, nothing but the digest shows the change."""
    site.history()
    site.init()
    killed_at(site, network, "clean-up", "move", "2018-01")
    source = old_source(site)
    site.admin(f"""ALTER TABLE {source} DISABLE TRIGGER USER;
                   UPDATE {source} SET value = -7 WHERE clock = {JANUARY}""")
    assert site.admin("SELECT count(*) FROM archiver.log") == [(0,)]
    assert CHANGED in site.run("move", "2018-01", code=1).err
    assert_kept_until_dropped_by_hand(site, "value = -7")
    assert site.leftovers() == []
