"""Dropping partitions, and the trash."""

from datetime import UTC, datetime

from tests.support.application import Application
from tests.support.site import IN_JANUARY, day


def test_the_trash(site, layout):
    before = site.archived(layout)
    stored = site.stored()
    site.configure(drop_after="1 month")
    assert "dropped" not in site.night(day("2018-02-28"))
    assert site.tiers()["2018-01"] == "archived"
    site.night(day("2018-03-01"))
    assert site.tiers()["2018-01"] == "trash"
    assert site.value(f"SELECT count(*) FROM history WHERE {IN_JANUARY}") == 0
    site.sql("ALTER TABLE history RENAME ns TO nanos")
    site.run("undrop", "2018-01")
    assert site.rows() == before
    site.night(day("2018-03-02"))
    site.night(day("2018-03-08"))
    assert site.on_archive(f"SELECT count(*) FROM {stored}") == [(2232,)]
    assert "purged" in site.night(day("2018-03-09"))
    site.run("undrop", "2018-01", code=1)
    assert site.leftovers() == []


def test_a_long_reader_blocks_only_the_drop(site):
    site.history()
    site.configure(drop_after="1 year")
    site.impatient()
    site.init()
    site.connect().execute("BEGIN; SELECT count(*) FROM history")
    application = Application(site)
    with application.running():
        assert "gave up dropping public.history 2018-01" in site.run("run", code=1).err
    assert application.longest_lock_wait < 0.25
    tiers = site.tiers()
    assert tiers["2018-01"] == tiers["2018-02"] == tiers[f"{datetime.now(UTC):%Y-%m}"] == "hot"
    assert len(tiers) == 6
