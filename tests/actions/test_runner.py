"""`run` as a whole: its order, its dry run, and what it does about failures."""

import random
from datetime import datetime, timedelta

import psycopg
import pytest
from dateutil.relativedelta import relativedelta

from tests.support.site import FEBRUARY, day, eventually


def test_a_year_of_nights(site):
    site.history(months=["2018-01"], series=1)
    site.configure(cluster_after="1 month", archive_after="3 months", drop_after="9 months")
    site.init("--move-keys")
    rng, now, clocks = random.Random(1), day("2018-01-02"), []
    application = site.connect()
    while now < day("2019-01-01"):
        # Most nights are missed, and some for weeks on end.
        for _ in range(rng.choice([1, 1, 3, 9, 20, 50])):
            now += timedelta(days=1)
            late = max(now - timedelta(days=rng.randrange(200)), day("2018-01-01"))
            for clock in (int(now.timestamp()), int(late.timestamp())):
                application.execute("INSERT INTO history VALUES (1, %s, 0, 0)", [clock])
                clocks.append(clock)
        site.night(now)
        assert site.night(now).startswith("nothing to do")
    months = {datetime.fromisoformat(p["end"]): p["tier"] for p in site.partitions().values()}
    for end, tier in months.items():
        ages = {"trash": 9, "archived": 3, "clustered": 1, "hot": -99}
        assert tier == next(t for t, age in ages.items() if end + relativedelta(months=age) <= now)
    assert sum(end > now for end in months) == 4
    oldest = min(end for end, tier in months.items() if tier != "trash") - relativedelta(months=1)
    kept = sorted((clock,) for clock in clocks if clock >= oldest.timestamp())
    assert site.sql("SELECT clock FROM history WHERE itemid = 1 ORDER BY 1") == kept
    assert site.leftovers() == []


def test_the_dry_run_lists_what_the_run_does(site):
    site.history()
    site.configure(archive_after="1 month", premake=1)
    site.init()
    before = site.dump()
    planned = site.run("run", "--dry-run", "--today", "2018-04-10").out.splitlines()
    assert site.dump() == before
    done = [line for line in site.night(day("2018-04-10")).splitlines() if "->" not in line]
    assert [line.split()[3].rstrip(":") for line in planned] == [
        line.split()[2].rstrip(":") for line in done
    ]
    assert planned[0] == "would create public.history 2018-04: the current period"
    assert "past archive_after; " in planned[-1]
    site.run("run", "--today", "2018-04-10", code=2)


def test_one_failure_stops_nothing_else(site):
    site.history()
    site.history(table="other")
    site.sql("CREATE VIEW v AS TABLE history_y2018m01")
    site.settings["tables"] = {name: {"archive_after": "1 year"} for name in ("history", "other")}
    site.init()
    result = site.run("run", "--quiet", "--jobs", "2", code=1)
    assert result.out == ""
    assert result.err.startswith("error: cannot archive public.history 2018-01")
    tiers = [[p["tier"] for p in table["partitions"][:2]] for table in site.status()["tables"]]
    assert tiers == [["hot", "archived"], ["archived", "archived"]]
    assert len(site.status()["last_run"]["errors"]) == 1


def test_a_locked_partition_postpones_no_other(site):
    site.history(months=["2018-01", "2018-02", "2018-03"], series=1)
    site.configure(archive_after="1 year", premake=0)
    site.impatient()
    site.init()
    site.run("run", "--max-duration", "0 s")
    site.admin("INSERT INTO archiver.frozen VALUES ('history_y2018m01')")
    site.connect().execute("BEGIN; LOCK history_y2018m01")
    result = site.run("run", code=1)
    assert result.err.count("error:") == 1
    assert "holds public.history_y2018m01" in result.err
    assert list(site.tiers().values())[:3] == ["hot", "archived", "archived"]


def test_with_the_archive_down_the_hot_months_go_on(site):
    site.archived()
    site.configure(archive_after="1 month")
    site.archive.stop()
    try:
        assert site.run("run", code=1).err.count("error:") == 1
        site.sql("INSERT INTO history VALUES (1, extract(epoch FROM now()), 0, 0)")
        assert site.value(f"SELECT count(*) FROM history WHERE clock >= {FEBRUARY}") == 3 * 672 + 1
        assert site.status()["archives"] == {"cold": False}
        assert "cannot connect to archive cold" in site.run("check", code=2).out
    finally:
        site.archive.start()


def test_max_duration_leaves_heavy_work_for_later(site):
    site.history()
    site.configure(archive_after="1 month")
    site.init()
    assert "--max-duration is over" in site.run("run", "--max-duration", "0 s").err
    assert list(site.tiers().values()) == ["hot"] * 6


def test_a_pending_detach_is_reported_and_left(site):
    site.history()
    site.configure(drop_after="1 year")
    site.init()
    reader, detacher = site.connect(), site.connect()
    reader.execute("BEGIN; SELECT count(*) FROM history")
    detacher.execute("SET statement_timeout = 300")
    with pytest.raises(psycopg.errors.QueryCanceled):
        detacher.execute("ALTER TABLE history DETACH PARTITION history_y2018m01 CONCURRENTLY")
    reader.execute("COMMIT")
    eventually(lambda: site.value("SELECT bool_or(inhdetachpending) FROM pg_inherits"))
    assert "FINALIZE" in site.run("move", "2018-01", code=1).err
    assert "pending" in site.run("run").err
    assert "FINALIZE" in site.run("check", code=2).out
    assert site.value("SELECT count(*) FROM history_y2018m01") == 2232


def test_an_archive_that_is_lost_before_the_first_action_stops_no_partition(site, network):
    site.archived()
    site.configure(premake=0)
    site.sql("DELETE FROM history WHERE itemid = 10000")
    site.night(day("2018-02-10"))
    site.sql("DELETE FROM history WHERE itemid = 10001")
    network.at(b"CALL archiver.track", do=site.archive.stop)
    try:
        assert "created" in site.run("run", "--max-duration", "0 s", code=1).out
    finally:
        site.archive.start()
    assert len(site.status()["last_run"]["errors"]) == 1
