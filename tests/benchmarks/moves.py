"""The commands, beside what they replace."""

from statistics import median

from tests.benchmarks.queries import QUERIES, latency
from tests.benchmarks.rig import baseline, command, share, table, timed
from tests.benchmarks.shapes import OTHERS, REFERENCE, TEN_TIMES

LAYOUTS = ("rows", "columnar")
MB = 10**6


def move(rig, shape, layout):
    with rig.site(shape) as site:
        return command(site, "move", "2018-01", "--layout", layout), share(site)


def reference(rig):
    """Three rounds, alternating. Each ratio is the median of those within a round."""
    rounds = []
    for _ in range(3):
        with rig.site(REFERENCE) as site:
            recipe = baseline(site, REFERENCE)
        rounds.append(
            {"recipe": (recipe, None)}
            | {layout: move(rig, REFERENCE, layout) for layout in LAYOUTS}
        )
    rows, bars = [], {}
    for name in ("recipe", *LAYOUTS):
        times = [found[name][0].seconds for found in rounds]
        ratio = median(found["recipe"][0].seconds / found[name][0].seconds for found in rounds)
        timing, sizes = rounds[-1][name]
        bars[name] = median(times)
        ours = (
            [f"{timing.memory / MB:.0f} MB", f"{sizes[0]:.1%}", f"{sizes[1]:.1%}"]
            if sizes
            else [""] * 3
        )
        spread = f"{median(times):.1f} s ({min(times):.1f} to {max(times):.1f})"
        rows.append([name, spread, f"{ratio:.1f}", f"{timing.wal / MB:,.0f} MB", *ours])
    rig.charts["move"] = bars
    return table(
        ["", "Time", "Speed-up", "Archive WAL", "Our memory", "On btrfs", "Without btrfs"], rows
    )


def _life(site, layout):
    """A month through every command. The restore builds a btree only if the month had one."""
    steps = {"move": ["--layout", layout], "verify": [], "compact": [], "restore": []}
    return {verb: command(site, verb, "2018-01", *more) for verb, more in steps.items()}


def commands(rig):
    rows = []
    for layout in LAYOUTS:
        with rig.site(REFERENCE) as site:
            times = {verb: timing.seconds for verb, timing in _life(site, layout).items()}
            btree = timed(
                site, lambda: site.sql("CREATE INDEX ON history_y2018m01 (itemid, clock)")
            ).seconds
        times["restore"] -= btree
        rows.append(
            [
                layout,
                *(f"{s:.1f} s ({s / times['move']:.2f})" for s in times.values()),
                f"{btree:.1f} s",
            ]
        )
    return table(["", "move", "verify", "compact", "restore, less its btree", "the btree"], rows)


def unpartition(site):
    """Make January the plain table history. The parent stays, empty, as target."""
    site.sql("""ALTER TABLE history DETACH PARTITION history_y2018m01; ALTER TABLE history RENAME TO target;
                ALTER TABLE history_y2018m01 RENAME TO history; DROP TABLE history_y2018m02""")


def conversion(rig):
    with rig.site(REFERENCE) as site:
        unpartition(site)
        site.sql("CREATE TABLE whole PARTITION OF target DEFAULT")
        plain = timed(site, lambda: site.sql("INSERT INTO target SELECT * FROM history")).seconds
        rows = [["offline INSERT ... SELECT", f"{plain:.1f} s", "1.00"]]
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
    for shape in OTHERS:
        with rig.site(shape) as site:
            count = site.value("SELECT count(*) FROM history")
            recipe = baseline(site, shape).seconds
        moves = [move(rig, shape, layout) for layout in LAYOUTS]
        speeds = [f"{timing.seconds:.1f} s ({recipe / timing.seconds:.1f})" for timing, _ in moves]
        sizes = [f"{on_btrfs:.1%} / {apparent:.1%}" for _, (on_btrfs, apparent) in moves]
        rows.append([shape.name, f"{count:,}", f"{recipe:.1f} s", *speeds, *sizes])
        rig.forget(shape)
    return table(
        ["Shape", "Rows", "Recipe", "Move, rows", "Move, columnar", "Size, rows", "Size, columnar"],
        rows,
    )


def tenfold(rig):
    rows = []
    for layout in LAYOUTS:
        for shape in (REFERENCE, TEN_TIMES):
            with rig.site(shape) as site:
                moved, verified = (
                    command(site, "move", "2018-01", "--layout", layout),
                    command(site, "verify"),
                )
                hour, at_16 = f"{latency(site, shape, QUERIES['hour']):.2f} ms", ""
                if layout == "rows":
                    [(brin,)] = site.on_archive(
                        "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid ="
                        f" '{site.stored()}'::regclass"
                    )
                    site.on_archive(
                        f"ALTER INDEX {brin} SET (pages_per_range = 16); REINDEX INDEX {brin}"
                    )
                    at_16 = f"{latency(site, shape, QUERIES['hour']):.2f} ms"
            count = shape.series * 44640
            per_row = [f"{timing.seconds / count * 1e6:.2f} µs" for timing in (moved, verified)]
            rows.append(
                [f"{layout}, {count:,} rows", *per_row, f"{moved.memory / MB:.0f} MB", hour, at_16]
            )
    rig.forget(TEN_TIMES)
    return table(
        ["", "move, per row", "verify, per row", "Our memory", "An hour", "With 16 pages a range"],
        rows,
    )
