"""Moves and conversions during which the application rewrites much of the month."""

import signal
import time

from archiver.archive.layouts.registry import LAYOUTS
from tests.benchmarks.moves import MB, unpartition
from tests.benchmarks.rig import command, table
from tests.benchmarks.shapes import REFERENCE
from tests.support.site import eventually

COMMANDS = {
    **{f"move, {layout}": ("move", "2018-01", "--layout", layout) for layout in LAYOUTS},
    "partition": ("partition", "history", "--key", "clock"),
}
# Spread over every series and every day, which is the worst case for the columnar layout.
SLOT = "(hashint8(itemid * 4294967296 + clock) & 2147483647) % 100"
COPYING = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
             AND application_name ~ '^archiver' AND query ~ '^COPY \\(|ctid >= '"""


def _disturbed(rig, shape, arguments, tenths):
    """The command's timing, less the application's statements, and how many rows those changed."""
    changed, stopped = [0], [0.0]

    def change(process):
        """Once the copy has its snapshot, hold the command still while the application writes."""
        eventually(lambda: watcher.execute(COPYING).fetchone()[0])
        process.send_signal(signal.SIGSTOP)
        started = time.monotonic()
        changed[0] += site.sql(f"UPDATE history SET value = value + 1 WHERE {SLOT} < {3 * tenths}")
        changed[0] += site.sql(f"DELETE FROM history WHERE {SLOT} >= {100 - tenths}")
        stopped[0] = time.monotonic() - started
        process.send_signal(signal.SIGCONT)

    with rig.site(shape) as site:
        if arguments[0] == "partition":
            unpartition(site)
        watcher = site.connect("postgres")
        timing = command(site, *arguments, meanwhile=change if tenths else lambda process: None)
    return timing.seconds - stopped[0], timing.memory, changed[0]


def churn(rig, shape=REFERENCE):
    rows = []
    for name, arguments in COMMANDS.items():
        quiet, _, _ = _disturbed(rig, shape, arguments, 0)
        for tenths in (1, 10):
            seconds, memory, changed = _disturbed(rig, shape, arguments, tenths)
            per_row = [f"{s / changed * 1e6:.0f} µs" for s in (seconds, seconds - quiet)]
            rows.append(
                [name, f"{changed:,}", f"{seconds:.1f} s", *per_row, f"{memory / MB:.0f} MB"]
            )
    header = ["", "Rows changed", "Time", "Per changed row", "Less a quiet run", "Our memory"]
    return table(header, rows)
