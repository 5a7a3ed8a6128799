"""SQL through the parent, with pgbench, against the same month left local with its btree."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

from tests.benchmarks.rig import TUNED, settle, table
from tests.benchmarks.shapes import REFERENCE
from tests.support.site import FEBRUARY, JANUARY

SERIES = "SELECT clock, value FROM history WHERE itemid = :item AND clock >= :t AND clock < :t + "
MONTH = f"clock >= {JANUARY} AND clock < {FEBRUARY}"
QUERIES = {
    "hour": SERIES + "3600",
    "day": SERIES + "86400",
    "month": f"SELECT clock, value FROM history WHERE itemid = :item AND {MONTH}",
    "an hour of 5 series": SERIES.replace(
        "= :item", "IN (:item, :item + 7, :item - 9, :item + 20, :item - 30)"
    )
    + "3600",
    "latest value": f"SELECT value FROM history WHERE itemid = :item AND {MONTH} ORDER BY clock DESC LIMIT 1",
    "a day's average": SERIES.replace("clock, value", "avg(value)") + "86400",
    "late insert": "INSERT INTO history VALUES (:item, :t, 0, 0)",
}
GENTLE = "10 MB/s"
PLACES = ("local", "rows", "columnar")


def script(shape, query, *, skewed=False):
    last, popular = shape.series - 1, shape.series // 100
    item = f"CASE WHEN random(1, 100) <= 85 THEN random(0, {popular}) ELSE random(0, {last}) END"
    return (
        f"\\set item 10000 + {item if skewed else f'random(0, {last})'}\n"
        f"\\set t {JANUARY} + random(0, 30 * 86400 - 1)\n{query};\n"
    )


def pgbench(site, scripts, *options):
    """The command line. `scripts` maps each text to its weight."""
    files = []
    for n, (text, weight) in enumerate(scripts.items()):
        path = site.folder / f"script{n}.sql"
        path.write_text(text)
        files += ["-f", f"{path}@{weight}"]
    return [
        site.primary.bin / "pgbench",
        "-nr",
        "--random-seed=1",
        *files,
        *options,
        site.primary.dsn(site.database, "app"),
    ]


def _last_statement(call):
    output = subprocess.check_output(call, text=True, stderr=subprocess.DEVNULL)
    return float(re.findall(r"^\s+([\d.]+)\s+\d+\s+\S", output, re.MULTILINE)[-1])


def latency(site, shape, query):
    """In ms, after a run that warms the caches with the same series and times."""
    call = pgbench(site, {script(shape, query): 1}, "-T", "1")
    return median([_last_statement(call) for _ in range(4)][1:])


def cold_latency(site, query):
    """Each query is of another day and series, after a restart and with no file cached."""
    for server in (site.primary, site.archive):
        server.stop("fast")
    os.sync()
    for path in (*site.folder.glob("**/base/*/*"), *site.folder.glob("*.img")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    for server in (site.primary, site.archive):
        server.start()
    connect = f"\\if :n = 0\nSELECT FROM history WHERE itemid = 0 AND {MONTH};\n\\endif\n"
    place = f"\\set n :n + 1\n\\set item 10000 + :n * 8\n\\set t {JANUARY} + :n * 86400\n"
    return _last_statement(
        pgbench(site, {f"{connect}{place}{query};\n": 1}, "-D", "n=0", "-t", "29")
    )


def _row(name, times):
    local, rows, columnar = times
    return [
        name,
        f"{local:.2f} ms",
        *(f"{ms:.2f} ms ({local / ms:.2f})" for ms in (rows, columnar)),
    ]


def queries(rig):
    with ExitStack() as stack:
        sites = [stack.enter_context(rig.site(REFERENCE)) for _ in PLACES]
        for site, layout in zip(sites[1:], PLACES[1:], strict=True):
            site.run("move", "2018-01", "--layout", layout)
        rows = [
            _row(f"{name}, cold", [cold_latency(site, QUERIES[name]) for site in sites])
            for name in ("hour", "day", "month")
        ]
        for site in sites:
            site.sql("SELECT sum(ns) FROM history WHERE itemid < 10250 AND ns < 0")
        rows += [
            _row(name, [latency(site, REFERENCE, query) for site in sites])
            for name, query in QUERIES.items()
        ]
        weights = {"hour": 60, "day": 25, "month": 1, "late insert": 14}
        mix = {script(REFERENCE, QUERIES[name], skewed=True): n for name, n in weights.items()}
        outputs = [
            subprocess.check_output(
                pgbench(s, mix, "-T", "6", "-c", "2"), text=True, stderr=subprocess.DEVNULL
            )
            for s in sites
        ]
        rows.append(
            _row(
                "mixed, 2 clients",
                [float(re.findall(r"average = ([\d.]+)", out)[0]) for out in outputs],
            )
        )
    return table(["", "Local", "Rows", "Columnar"], rows)


def disturbance(rig):
    """100 statements a second on the next month: inserts, and reads of an hour."""
    moves = {
        "idle": None,
        "move, rows": {},
        "move, columnar": {"layout": "columnar"},
        f"move, rows, at {GENTLE}": {"rate_limit": GENTLE},
        f"move, columnar, at {GENTLE}": {"layout": "columnar", "rate_limit": GENTLE},
    }
    rows = []
    with rig.settings(TUNED):
        for name, settings in moves.items():
            with rig.site(REFERENCE) as site:
                site.configure(**settings or {})
                seconds, times = _latencies_meanwhile(site, is_idle=settings is None)
            quantiles = (times[int(q * (len(times) - 1))] for q in (0.5, 0.99, 1))
            rows.append([name, f"{seconds:.0f} s", *(f"{ms:.1f} ms" for ms in quantiles)])
    return table(["", "Lasts", "Median", "p99", "Slowest"], rows)


def _latencies_meanwhile(site, is_idle):
    """How long a move or a pause lasted, and the sorted ms of the statements that ended in it."""
    hot = {
        script(REFERENCE, QUERIES[name].replace(":t", "(:t / 99 + 1503000000)")): 1
        for name in ("hour", "late insert")
    }
    prefix = site.folder / f"latency_{site.database}"
    call = pgbench(site, hot, "-T", "5", "-R", "100", "-l", f"--log-prefix={prefix}")
    site.admin("CHECKPOINT")
    settle(site)
    with ThreadPoolExecutor(1) as pool:
        began = time.time()
        work = pool.submit(_pause if is_idle else _move, site)
        while not work.done():
            subprocess.run(call, check=True, capture_output=True)
    logs = site.folder.glob(f"{prefix.name}.*")
    lines = [line.split() for log in logs for line in log.read_text().splitlines()]
    during = [line for line in lines if int(line[4]) + int(line[5]) / 1e6 < work.result()]
    return work.result() - began, sorted(int(line[2]) / 1000 for line in during)


def _pause(site):
    time.sleep(20)
    return time.time()


def _move(site):
    output, _ = (process := site.spawn("move", "2018-01")).communicate()
    assert process.returncode == 0, output
    return time.time()
