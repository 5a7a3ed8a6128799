"""Rollups equal the twin's GROUP BY, whatever is written to whichever tier."""

import re
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.rollups import agree, assert_same
from tests.support.site import FEBRUARY, JANUARY, MARCH, day

SUMMER_TIME = int(datetime(2018, 3, 25, 1, tzinfo=UTC).timestamp())
HELSINKI = "Europe/Helsinki"


def rolled_up(out):
    return re.findall(r"rolled up \S+ (\S+): wrote (\d+)", out)


def test_late_writes_in_every_tier_and_across_summer_time(site, network):
    """Partitions start at midnight in UTC, so Helsinki's days and weeks reach into two."""
    site.history(months=("2018-01", "2018-02", "2018-03"), series=2, step=2400)
    site.sql("CREATE TABLE twin AS TABLE history")
    site.configure(rollups=["1 hour", "1 day", "1 week"], layout="columnar")
    site.configure(create_partitions=False)
    site.init()
    site.run("move", "2018-01")
    site.run("cluster", "2018-02")
    site.configure(timezone=HELSINKI)
    item = site.value("SELECT min(itemid) FROM history")

    def both(statement, table="history"):
        assert site.sql(statement.format(table)) == site.sql(statement.format("twin")) > 0

    def run():
        out = site.run("run").out
        agree(site, "1h", "1d", "1w", source="twin", zone=HELSINKI)
        return out

    assert "would roll up public.history 2018-01" in site.run("run", "--dry-run").out
    assert site.value("SELECT to_regclass('history_1h')") is None
    run()
    assert "nothing to do" in site.run("run").out

    both(f"INSERT INTO {{}} VALUES ({item}, {SUMMER_TIME}, 'NaN', 1)")
    [(_, written)] = rolled_up(run())
    assert int(written) == 2 * 3  # one hour, day and week of each series

    for start, name in ((JANUARY, "m01"), (FEBRUARY, "m02"), (MARCH, "m03")):
        both(f"INSERT INTO {{}} VALUES (7, {start + 5}, 1e6, 0)", f"history_y2018{name}")
        both(f"UPDATE {{}} SET value = -value WHERE clock BETWEEN {start} AND {start + 9000}")
        both(f"DELETE FROM {{}} WHERE clock BETWEEN {start + 86400 * 3} AND {start + 86400 * 5}")
    both(
        f"UPDATE {{}} SET clock = clock + 86400 * 30 WHERE clock / 3600 = {FEBRUARY // 3600 + 400}"
    )
    both(
        f"DELETE FROM {{}} WHERE itemid = {item} AND clock BETWEEN {FEBRUARY - 7200} AND {FEBRUARY - 1}"
    )
    run()

    # A write just before a relocation, and one just after it, when nothing is watching yet.
    both(f"INSERT INTO {{}} VALUES (8, {FEBRUARY + 99999}, 1, 0), (8, {JANUARY + 99999}, 1, 0)")
    site.configure(layout="rows")
    site.run("move", "2018-02..2018-03-01")
    site.run("restore", "2018-01..2018-02-01")
    both(f"INSERT INTO {{}} VALUES (9, {FEBRUARY + 999}, 1, 0), (9, {JANUARY + 999}, 1, 0)")
    assert len(rolled_up(run())) == 2

    # A run that is killed with its notes taken and its buckets deleted loses neither.
    both(f"UPDATE {{}} SET ns = 5 WHERE itemid IN (8, 9) AND clock < {MARCH}")
    network.at(b'DELETE FROM "public"."history_1w"', do=lambda: (process.kill(), process.wait()))
    process = site.spawn("run")
    assert process.wait(60) == -signal.SIGKILL
    assert len(rolled_up(run())) == 2
    assert site.leftovers() == []
    assert site.admin("TABLE archiver.touched") == []
    site.run("verify")


def test_only_closed_buckets_are_filled_and_no_write_slips_past(site):
    site.history(series=2, step=1800)
    site.configure(rollups=["1 hour", "1 day"], create_partitions=False)
    site.impatient()
    site.init()
    now = day("2018-02-10") + timedelta(minutes=20)

    def night():
        out = site.night(now)
        agree(site, "1h", where=f"clock < {now.timestamp() // 3600 * 3600}")
        agree(site, "1d", where=f"clock < {now.timestamp() // 86400 * 86400}")
        return out

    night()
    site.sql(f"INSERT INTO history VALUES (5, {now.timestamp()}, 1, 0)")
    assert site.admin("TABLE archiver.touched") == []  # a current row leaves no note
    assert "nothing to do" in night()

    # One transaction stays open over a run, and another's note of the same hour is taken meanwhile.
    late = site.connect()
    late.execute(f"BEGIN; INSERT INTO history VALUES (6, {JANUARY}, 1, 0)")
    site.sql(f"INSERT INTO history VALUES (7, {JANUARY}, 1, 0)")
    night()
    late.execute("COMMIT")
    assert rolled_up(night()) == [("2018-01", "8")]

    # Its row was current when it was written, so its bucket must wait. Older ones need not.
    late.execute(f"BEGIN; INSERT INTO history VALUES (8, {now.timestamp()}, 1, 0)")
    site.sql(f"INSERT INTO history VALUES (9, {FEBRUARY}, 1, 0)")
    with pytest.raises(AssertionError, match=r"gave up watching public\.history_y2018m02"):
        site.night(now + timedelta(days=1))
    agree(site, "1h", where=f"clock < {now.timestamp() // 3600 * 3600}")
    late.execute("COMMIT")
    now += timedelta(days=1)
    night()

    for unnoted in (
        "SET session_replication_role = replica; DELETE FROM history WHERE itemid = 6",
        "ALTER TABLE history_y2018m01 DISABLE TRIGGER ALL; DELETE FROM history WHERE itemid = 7;"
        " ALTER TABLE history_y2018m01 ENABLE TRIGGER ALL",
        "TRUNCATE history_y2018m01",
    ):
        site.admin(unnoted)
        assert [period for period, _ in rolled_up(night())] == ["2018-01"]

    site.configure(rollups=[])
    site.night(now)
    assert site.admin("SELECT tgname FROM pg_trigger WHERE tgname ~ 'archiver_touch'") == []
    site.sql("DELETE FROM history WHERE itemid = 9")
    site.configure(rollups=["1 hour", "1 day"])
    night()


KEYS = {
    "timestamptz": ({}, "at", "{}"),
    "timestamp": ({}, "at AT TIME ZONE 'Europe/Helsinki'", "{} AT TIME ZONE 'Europe/Helsinki'"),
    "bigint": (
        {"epoch": "ns"},
        "(extract(epoch FROM at) * 1e9)::bigint",
        "to_timestamp({} / 1000000000)",
    ),
    "float8": ({"epoch": "ms"}, "extract(epoch FROM at) * 1000", "to_timestamp(floor({} / 1000))"),
}


def test_every_kind_of_key_with_strays_and_extreme_values(site):
    """October's hour is repeated. One row is in the default partition, and one has no series."""
    site.settings["tables"] = {}
    times = "generate_series('2018-10-27Z'::timestamptz, '2018-10-30Z', '20 min') AS at"
    for kind, (settings, of_instant, _) in KEYS.items():
        first, after = (
            site.value(f"SELECT ({of_instant})::text FROM (SELECT timestamptz '{at}') AS t (at)")
            for at in ("2018-10-01Z", "2018-11-01Z")
        )
        site.sql(f"""
            CREATE TABLE t_{kind} (id bigserial, "The Name" text, t {kind}, r real, n numeric, note text)
                PARTITION BY RANGE (t);
            CREATE INDEX ON t_{kind} (id, t); CREATE INDEX ON t_{kind} ("The Name", t);
            CREATE TABLE t_{kind}_10 PARTITION OF t_{kind} FOR VALUES FROM ('{first}') TO ('{after}');
            CREATE TABLE t_{kind}_rest PARTITION OF t_{kind} DEFAULT;
            INSERT INTO t_{kind} ("The Name", t, r, n)
            SELECT 'a''b', {of_instant}, random(), nullif(extract(minute FROM at), 0) / 7 FROM {times}""")
        site.configure(f"t_{kind}", rollups=["1 hour", "1 day"], timezone=HELSINKI, **settings)
        site.configure(f"t_{kind}", create_partitions=False)
    site.sql("""CREATE TABLE big (d date, v float8) PARTITION BY RANGE (d);
        CREATE TABLE big_1 PARTITION OF big FOR VALUES FROM (MINVALUE) TO ('2018-02-01');
        INSERT INTO big VALUES ('1999-01-01', 1.7e308), ('1999-01-01', 1.5e308), ('-infinity', 1),
            ('2018-01-01', 5e-324), ('2018-01-01', 0), ('2018-01-01', 0), ('2018-01-02', 'Infinity')""")
    site.configure("big", rollups=["1 hour"], create_partitions=False)
    site.init()
    assert "cannot be shorter than a day" in site.run("run", code=2).err
    site.configure("big", rollups=["1 day"])
    for kind, (_, of_instant, _) in KEYS.items():
        site.sql(f"""INSERT INTO t_{kind} (t, r) SELECT {of_instant}, '-Infinity' FROM unnest(
            ARRAY['2018-10-28 00:59:59.999Z', '2018-11-01Z', '2001-01-01Z']::timestamptz[]) AS at""")
    site.run("run")
    for kind, (_, _, instant) in KEYS.items():
        for suffix, unit in (("1h", "hour"), ("1d", "day")):
            ours, theirs = (
                instant.format("t"),
                f"date_trunc('{unit}', {instant.format('t')}, '{HELSINKI}')",
            )
            if kind == "timestamp":
                ours, theirs = "t", f"date_trunc('{unit}', t)"
            assert_same(
                site.sql(f"""SELECT "The Name", {ours}, r_min, r_avg, n_max, n_avg, n_count
                             FROM t_{kind}_{suffix} ORDER BY 1, 2"""),
                site.sql(f"""SELECT "The Name", {theirs}, min(r), avg(r), max(n), avg(n), count(n)
                             FROM t_{kind} GROUP BY 1, 2 ORDER BY 1, 2"""),
            )
    assert site.sql("SELECT v_avg FROM big_1d ORDER BY d") == [(1.6e308,), (0,), (float("inf"),)]
    columns = "SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attnum > 0"
    assert site.value(f"{columns} AND attrelid = 't_bigint_1h'::regclass") == (
        "The Name t r_min r_max r_avg r_count n_min n_max n_avg n_count"
    )
