"""Rollups of the reference month: reading them, filling them, and what they cost the application."""

import time
from datetime import timedelta
from statistics import median

from tests.benchmarks.rig import latencies, table
from tests.benchmarks.shapes import REFERENCE
from tests.support.site import IN_JANUARY, JANUARY, MARCH, day

RAW = (
    f"SELECT itemid, clock / 3600 * 3600, avg(value) FROM history WHERE {IN_JANUARY} GROUP BY 1, 2"
)
ROLLED = f"SELECT itemid, clock, value_avg FROM history_1h WHERE {IN_JANUARY}"
TABLES = ("plain", "history")
WIDTHS = ["1 hour", "1 day"]


def rollups(rig, shape=REFERENCE):
    with rig.site(shape) as site:
        site.configure(create_partitions=False)
        site.run("run")  # which freezes the month
        site.configure(rollups=WIDTHS)
        rows = [["Fill both, from the hot month", _run(site)]]
        raw, rolled = _query(site, RAW), _query(site, ROLLED)
        size = "SELECT (pg_total_relation_size('{}') / pg_total_relation_size('history_y2018m01')::float8)"
        shares = [site.value(size.format(name)) for name in ("history_1h", "history_1d")]
        rows += [["Mend one late row there", _mend(site)], ["A run with nothing to do", _run(site)]]
        site.run("move", "2018-01")
        rows += [
            ["Fill both again, on the archive", _run(site)],
            ["Mend one late row there", _mend(site)],
        ]
    return table(
        ["", "Measured"],
        [
            ["Hourly means of all series, from the hot month", f"{raw * 1000:,.0f} ms"],
            [
                "The same from `history_1h`",
                f"{rolled * 1000:,.0f} ms, {raw / rolled:.0f} times as fast",
            ],
            [
                "Size of `history_1h` and `history_1d`, with indexes",
                f"{shares[0]:.1%} and {shares[1]:.2%}",
            ],
            *rows,
        ],
    )


def _query(site, query):
    """The median of five, until the client has every row."""
    connection, seconds = site.connect(), []
    for _ in range(5):
        started = time.perf_counter()
        connection.execute(query)
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def _run(site):
    started = time.perf_counter()
    site.run("run")
    return f"{time.perf_counter() - started:.1f} s"


def _mend(site):
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY} + 86400 * 9, 0, 0)")
    return _run(site)


def rollup_triggers(rig):
    """`plain` is the same table without rollups. It is the second of March."""
    current = f"1, {MARCH} + 86400 * 2 + :n, 0, 0"
    statements = {
        "Insert a current row": (f"INSERT INTO {{}} VALUES ({current})", "simple", "on"),
        "The same, prepared, with synchronous_commit = off": (
            f"INSERT INTO {{}} VALUES ({current})",
            "prepared",
            "off",
        ),
        "Insert 100 current rows, likewise": (
            f"INSERT INTO {{}} SELECT {current} FROM generate_series(1, 100)",
            "prepared",
            "off",
        ),
        "Insert a late row, likewise": (
            f"INSERT INTO {{}} VALUES (1, {JANUARY} + :n, 0, 0)",
            "prepared",
            "off",
        ),
    }
    rows = []
    with rig.site() as site:
        for name in TABLES:
            site.history(months=("2018-01", "2018-03"), table=name)
        site.configure(rollups=WIDTHS, create_partitions=False)
        site.init()
        site.night(day("2018-03-01") + timedelta(days=1))
        for label, (statement, protocol, commit) in statements.items():
            scripts = [f"\\set n random(0, 86400)\n{statement.format(t)};\n" for t in TABLES]
            without, watched = latencies(site, scripts, 8, protocol, commit)
            rows.append(
                [label, f"{without:.0f} µs", f"{watched:.0f} µs", f"{watched / without - 1:+.1%}"]
            )
    return table(["", "Without", "With rollups", "Cost"], rows)
