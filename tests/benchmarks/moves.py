"""The commands, beside what they replace."""

from dataclasses import replace
from itertools import product
from statistics import median

from archiver.archive.layouts.registry import LAYOUTS
from tests.benchmarks.queries import QUERIES, latency
from tests.benchmarks.rig import TUNED, command, recipe, share, table, timed
from tests.benchmarks.shapes import CONTRASTING, MOVED_ONLY, OTHERS, REFERENCE, TEN_TIMES

VERBS = ("move", "verify", "compact", "restore")
MB = 10**6


def move(rig, shape, layout):
    with rig.site(shape) as site:
        return command(site, "move", "2018-01", "--layout", layout), share(site)


def reference(rig):
    rows = []
    for label, settings in (("tuned", TUNED), ("stock", {})):
        with rig.settings(settings):
            rounds = [_round(rig, REFERENCE) for _ in range(3)]
        for name in rounds[0]:
            times = [found[name][0].seconds for found in rounds]
            ratio = median(found["recipe"][0].seconds / found[name][0].seconds for found in rounds)
            timing, sizes = rounds[-1][name]
            rig.charts.setdefault("move", {}).setdefault(name, median(times))
            ours = (
                [f"{timing.memory / MB:.0f} MB", *map("{:.1%}".format, sizes)]
                if sizes
                else [""] * 3
            )
            rows.append(
                [
                    f"{name}, {label}",
                    f"{median(times):.1f} s ({min(times):.1f} to {max(times):.1f})",
                    f"{ratio:.1f}",
                    *(f"{size / MB:,.0f} MB" for size in (timing.wal, timing.temporary)),
                    *ours,
                ]
            )
    header = ["", "Time", "Speed-up", "Archive WAL", "Temporary files", "Our memory"]
    return table([*header, "On btrfs", "Without btrfs"], rows)


def _round(rig, shape):
    """The recipe and then each layout, by name: its timing, and its sizes if it is ours."""
    return {"recipe": (recipe(rig, shape), None)} | {n: move(rig, shape, n) for n in LAYOUTS}


def commands(rig):
    """Some shapes through every command that reads or rewrites a month, in each layout."""
    rows = []
    with rig.settings(TUNED):
        for shape, layout in product([REFERENCE, *CONTRASTING], LAYOUTS):
            with rig.site(shape) as site:
                times = [command(site, *call).seconds for call in _life(layout)]
            rows.append([f"{shape.name}, {layout}", *(f"{seconds:.1f} s" for seconds in times)])
    return table(["", *VERBS], rows)


def _life(layout):
    move = ["move", "2018-01", "--layout", layout]
    return [move, *([verb, "2018-01"] for verb in VERBS[1:])]


def unpartition(site):
    """Make January the plain table history. The parent stays, empty, as target."""
    site.sql("""ALTER TABLE history DETACH PARTITION history_y2018m01; ALTER TABLE history RENAME TO target;
                ALTER TABLE history_y2018m01 RENAME TO history; DROP TABLE history_y2018m02""")


def conversion(rig):
    with rig.site(REFERENCE) as site:
        unpartition(site)
        site.sql("CREATE TABLE whole PARTITION OF target DEFAULT")
        site.sql("DROP INDEX history_itemid_clock_idx")  # of the parent, which is now target
        offline = "INSERT INTO target SELECT * FROM history; CREATE INDEX ON target (itemid, clock)"
        plain = timed(site, lambda: site.sql(offline)).seconds
        rows = [["offline INSERT ... SELECT, then the index", f"{plain:.1f} s", "1.00"]]
        site.sql("DROP TABLE target")
        for interval, count in (("month", 1), ("day", 31)):
            seconds = command(
                site, "partition", "history", "--key", "clock", "--interval", interval
            ).seconds
            rows.append(
                [f"partition, rows in {count}", f"{seconds:.1f} s", f"{seconds / plain:.2f}"]
            )
            site.sql("DROP TABLE history; ALTER TABLE history_unpartitioned RENAME TO history")
    return table(["", "Time", "Ratio"], rows)


def shapes(rig):
    rows = []
    with rig.settings(TUNED):
        for shape in [*OTHERS, *MOVED_ONLY]:
            with rig.site(shape, prepare=False) as site:
                count = site.value("SELECT count(*) FROM history")
            (theirs, _), *moves = _round(rig, shape).values()
            rows.append(
                [
                    shape.name,
                    f"{count:,}",
                    f"{theirs.seconds:.1f} s",
                    *(f"{t.seconds:.1f} s ({theirs.seconds / t.seconds:.1f})" for t, _ in moves),
                    f"{max(timing.temporary for timing, _ in moves) / MB:.0f} MB",
                    *(f"{on_btrfs:.1%} / {apparent:.1%}" for _, (on_btrfs, apparent) in moves),
                ]
            )
            rig.forget(shape)
    header = ["Shape", "Rows", "Recipe", "Move, rows", "Move, columnar", "Temporary files"]
    return table([*header, "Size, rows", "Size, columnar"], rows)


def tenfold(rig):
    """Without a btree, at both sizes."""
    rows = []
    with rig.settings(TUNED):
        for layout, shape in product(LAYOUTS, (replace(REFERENCE, indexed=False), TEN_TIMES)):
            with rig.site(shape) as site:
                move, *others = _life(layout)
                timings = [command(site, *move)]
                hour = latency(site, shape, QUERIES["hour"])
                timings += [command(site, *call) for call in others]
            count = shape.series * 44640
            rows.append(
                [
                    f"{layout}, {count:,} rows",
                    *(f"{timing.seconds / count * 1e6:.2f} µs" for timing in timings),
                    f"{timings[0].temporary / MB:.0f} MB",
                    f"{max(timing.memory for timing in timings) / MB:.0f} MB",
                    f"{hour:.2f} ms",
                ]
            )
    rig.forget(TEN_TIMES)
    return table(["Per row", *VERBS, "Move's temporary files", "Our memory", "An hour"], rows)
