"""The sizes that `inspect` estimates, against those that compsize then measures."""

import gzip
import json
import os
import time
from dataclasses import dataclass, replace

from tests.benchmarks.rig import table
from tests.benchmarks.shapes import OTHERS, REFERENCE, TEN_TIMES
from tests.support.site import FEBRUARY, JANUARY
from tests.support.tablespaces import add_tablespace

MAX_ROWS = 500_000
MAX_WIDE_ROWS = 30_000


@dataclass(frozen=True)
class Nab:
    """The real series of the Numenta Anomaly Benchmark, from a gzipped CSV of series,time,value."""

    path: str
    name: str = "NAB, real metrics"

    def load(self, connection):
        connection.execute("""CREATE TABLE history (itemid text, clock timestamp NOT NULL, value float8)
            PARTITION BY RANGE (clock); CREATE TEMP TABLE loaded (LIKE history)""")
        with (
            gzip.open(self.path) as file,
            connection.cursor().copy("COPY loaded FROM STDIN CSV HEADER") as copy,
        ):
            copy.write(file.read())
        months = "SELECT DISTINCT m, m + interval '1 month' FROM loaded, date_trunc('month', clock) m ORDER BY 1"
        for first, after in connection.execute(months).fetchall():
            connection.execute(
                f"CREATE TABLE history_y{first:%Ym%m} PARTITION OF history FOR VALUES FROM ('{first}') TO ('{after}')"
            )
        connection.execute(
            "INSERT INTO history TABLE loaded; CREATE INDEX ON history (itemid, clock)"
        )
        connection.execute("VACUUM ANALYZE history")


def reduced(shape):
    """With the same series, and fewer readings of each."""
    rows = MAX_WIDE_ROWS if "wide" in shape.name else MAX_ROWS
    step = max(shape.step, (FEBRUARY - JANUARY) * shape.series // rows)
    return replace(shape, step=step)


def shapes():
    nab = [Nab(path) for path in [os.environ.get("NAB_CSV")] if path]
    return [*map(reduced, (REFERENCE, TEN_TIMES, *OTHERS)), *nab]


def real_sizes(rig, site, layouts):
    """Put every month that has rows in each layout in turn, and measure it."""
    period = "..2018-01"
    site.settings["primary"]["lock_budget"] = "10 s"  # nothing else uses the table
    steps = {
        "tablespace": ["cluster", period],
        "rows": ["move", period],
        "columnar": ["compact", period, "--layout", "columnar"],
    }
    sizes = {}
    for layout in layouts:
        if layout == "tablespace":
            site.configure(tablespace=add_tablespace(site, rig.servers.archive.data.parent))
            site.init()
        site.run(*steps[layout])
        measured = [p for p in site.partitions().values() if p["tier"] != "hot"]
        assert {p["bytes_source"] for p in measured} == {"compsize"}
        sizes[layout] = sum(p["bytes"] for p in measured)
    return sizes


def estimates(rig):
    layouts, rows = ("tablespace", "rows", "columnar"), []
    for shape in shapes():
        with rig.site(shape) as site:
            count, started = site.value("SELECT count(*) FROM history"), time.monotonic()
            found = site.run("inspect", site.primary.dsn(site.database, "app"), "--format", "json")
            seconds = time.monotonic() - started
            estimated = json.loads(found.out)["tables"][0]["estimated_bytes"]
            real = real_sizes(rig, site, layouts)
        rig.forget(shape)
        cells = [f"{real[n] / 1e6:.2f} MB, {estimated[n] / real[n] - 1:+.0%}" for n in layouts]
        rows.append([shape.name, f"{count:,}", f"{seconds:.1f} s", *cells])
    return table(["Shape", "Rows", "`inspect`", "Tablespace", "Rows layout", "Columnar"], rows)
