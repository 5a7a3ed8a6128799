"""What the event trigger costs a migration."""

import time
from statistics import median

from archiver.archive.layouts.registry import LAYOUTS
from tests.benchmarks.rig import table

MONTHS = [f"{2008 + n // 12}-{n % 12 + 1:02}" for n in range(120)]


def milliseconds(connection, statement):
    started = time.perf_counter()
    connection.execute(statement)
    return (time.perf_counter() - started) * 1000


def add_column(site, name, kind):
    """On a new connection, as a deployment would make it."""
    with site.primary.connect(site.database, "app") as connection:
        return milliseconds(connection, f"ALTER TABLE history ADD {name} {kind}")


def other_table(site):
    """The median time of a small ALTER TABLE, with the event trigger and without, interleaved."""
    connection, times = site.connect(), {"ENABLE ALWAYS": [], "DISABLE": []}
    connection.execute("SET synchronous_commit = off; CREATE TABLE other (n int)")
    for _ in range(10):
        for state, taken in times.items():
            site.admin(f"ALTER EVENT TRIGGER archiver_follow {state}")
            statement = "ALTER TABLE other ALTER n SET DEFAULT {}"
            taken += [milliseconds(connection, statement.format(n)) for n in range(20)]
    return median(times["ENABLE ALWAYS"]) - median(times["DISABLE"])


def migrations(rig):
    rows = []
    for layout in LAYOUTS:
        for series in (1, 40):
            with rig.site() as site:
                site.history(MONTHS, series=series)
                site.configure(layout=layout)
                site.init()
                site.run("move", "2008..2017")
                times = [
                    median(add_column(site, f"{kind}_{n}", f"{kind} DEFAULT '1'") for n in range(3))
                    for kind in ("int", "text")
                ]
                count = f"{site.value('SELECT count(*) FROM history'):,}"
                rows.append(
                    [layout, count, *(f"{t:.0f}" for t in times), f"{other_table(site):.2f}"]
                )
    header = ["Layout", "Rows", "ADD integer, ms", "ADD text, ms", "Added to another table's, ms"]
    return table(header, rows)
