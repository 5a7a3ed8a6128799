"""Catch-all ranges and default partitions: cutting periods out of them, and giving them back."""

import psycopg
import pytest

from archiver.sandbox import history
from tests.support.application import Application
from tests.support.readers import overlapping_reads
from tests.support.site import FEBRUARY, JANUARY, MARCH, day, eventually

REPLACE = ("partition", "history", "--replace-default")
LONG_AGO, FAR_AHEAD = 1000, 2120000000


def start_of(month):
    return history.month_bounds(month)[0]


def with_fallback(site, kind, months=("2018-01", "2018-02"), **options):
    site.history(months, **options)
    site.sql("CREATE TABLE history_default PARTITION OF history DEFAULT")
    site.init()
    if kind == "catch-alls":
        site.run(*REPLACE)


def catch_alls(site):
    return [period.split()[1] for period in site.tiers() if period.startswith("catch-all")]


def insert(site, *clocks):
    for clock in clocks:
        site.sql(f"INSERT INTO history VALUES (10000, {clock}, 0, 0)")


def test_the_default_is_replaced_online_and_rows_find_their_periods(site):
    months = [f"{year}-02" for year in range(2012, 2019)]
    with_fallback(site, "default", months, series=1, step=86400)
    site.run("move", "2012-02")
    insert(site, LONG_AGO, start_of("2015-06"), FAR_AHEAD)
    assert "partition public.history --replace-default" in site.run("check", code=1).out
    schema = site.dump()
    assert "would replace" in site.run(*REPLACE, "--dry-run").out
    assert site.dump() == schema
    application = Application(site)  # its January is in the default
    with application.running():
        site.run(*REPLACE)
        assert "default" not in site.tiers()
        assert catch_alls(site)[-2:] == ["2018-03..2037-02", "2037-03-01.."]
        site.configure(premake=1)
        assert "history 2015-06: as public.history_y2015m06" in site.night(day("2018-02-10"))
    assert application.longest_lock_wait < 0.25
    assert site.value("SELECT count(*) FROM history_y2018m01") > 0
    assert {"2015-03..2015-05", "2015-07..2016-01", "2018-04..2037-02"} <= set(catch_alls(site))
    report = site.run("check", code=1).out
    assert "catch-all partitions hold 2 rows" in report
    assert "hole" not in report
    assert "has no default" in site.run(*REPLACE).out
    assert site.leftovers() == []


@pytest.mark.parametrize("kind", ["default", "catch-alls"])
def test_a_backlog_is_rehomed_within_the_budget(site, kind):
    with_fallback(site, kind, ["2017-11"], series=1)
    site.sql(f"""INSERT INTO history SELECT 10000 + i % 100, {JANUARY} + i, 0, i
                 FROM generate_series(1, 300000) i UNION ALL
                 SELECT 10000, {FAR_AHEAD} + i, 0, i FROM generate_series(1, 30000) i""")
    insert(site, start_of("2017-12"))
    site.configure(premake=1)
    old_snapshot = site.connect()
    old_snapshot.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    writer = site.connect()
    application = Application(site)
    with application.running():
        assert "rows out of public.history_" in site.night(day("2018-01-20"))
    assert application.longest_lock_wait < 0.25
    count = "SELECT count(*) FROM history_y2018m01 WHERE itemid >= 10000"
    assert old_snapshot.execute(count).fetchone() == writer.execute(count).fetchone() == (300000,)
    assert site.value("SELECT count(*) FROM history_y2017m12") == 1
    assert site.leftovers() == []


@pytest.mark.parametrize("kind", ["default", "catch-alls"])
def test_readers_that_never_pause_stop_only_moves(site, kind):
    with_fallback(site, kind)
    insert(site, FAR_AHEAD)
    site.impatient()
    site.settings["primary"]["lock_patience"] = "2 s"
    site.configure(premake=1)
    site.night(day("2018-02-10"))
    application = Application(site)
    with application.running(), overlapping_reads(site):
        site.configure(premake=3)
        assert site.night(day("2018-02-10")).count("created") == 2
        if kind == "default":
            refusal = site.run("move", "2018-01", code=1).err
    assert application.longest_lock_wait < 0.25
    insert(site, start_of("2018-05"), start_of("2018-06"))
    assert site.value("SELECT count(*) FROM history_y2018m05") == 1
    if kind == "default":
        assert "copying" not in refusal
        assert "Nothing has been copied" in refusal
        site.settings["primary"]["lock_budget"] = refusal.split('lock_budget = "')[1].split('"')[0]
        with overlapping_reads(site):
            site.run("move", "2018-01")
    assert site.leftovers() == []


def test_an_interrupted_concurrent_detach_is_finished(site):
    with_fallback(site, "catch-alls")
    site.configure(premake=0)
    site.night(day("2018-02-10"))
    site.sql("""CREATE TRIGGER archiver_sealed BEFORE INSERT ON history_future FOR EACH ROW
                EXECUTE FUNCTION suppress_redundant_updates_trigger();
                ALTER TABLE history_future ENABLE ALWAYS TRIGGER archiver_sealed""")
    reader, detacher = site.connect(), site.connect()
    reader.execute(f"BEGIN; SELECT count(*) FROM history WHERE clock = {FEBRUARY}")
    detacher.execute("SET statement_timeout = 300")
    with pytest.raises(psycopg.errors.QueryCanceled):
        detacher.execute("ALTER TABLE history DETACH PARTITION history_future CONCURRENTLY")
    reader.execute("COMMIT")
    eventually(lambda: site.value("SELECT bool_or(inhdetachpending) FROM pg_inherits"))
    assert "2018-03-01.. is a hole" in site.run("check", code=2).out
    assert "covered" in site.night(day("2018-02-10"))
    insert(site, MARCH)
    assert site.value("SELECT count(*) FROM history_future") == 1
    assert site.leftovers() == []


def test_a_dropped_period_still_has_a_home(site):
    with_fallback(site, "catch-alls", ["2017-10", "2017-12", "2018-01", "2018-02"], series=1)
    site.sql("INSERT INTO history SELECT 1, 1000, 0, i FROM generate_series(1, 30000) i")
    site.run("move", "2017-12")
    site.sql("CREATE VIEW in_the_way AS TABLE history_y2018m01")
    site.configure(drop_after="1 month", premake=0)
    with pytest.raises(AssertionError, match="cannot drop"):
        site.night(day("2018-04-10"))
    assert catch_alls(site) == ["..2017-12-31", "2018-02", "2018-05-01.."]
    insert(site, start_of("2017-11"), start_of("2017-12"))
    site.sql("DROP VIEW in_the_way")
    assert "created" not in site.night(day("2018-04-11"))
    insert(site, JANUARY, FEBRUARY)
    assert catch_alls(site) == ["..2018-02-28", "2018-05-01.."]
    assert site.value("SELECT count(*) FROM history_past") == 30004
    assert site.leftovers() == []
