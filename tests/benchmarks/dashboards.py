"""Dashboard queries through the parent, against the same rows left local."""

import time
from contextlib import ExitStack
from random import Random
from statistics import geometric_mean, median

from tests.benchmarks.dashboard_queries import ALL_HOSTS, BY_HOST, LATEST, OTHERS, Metrics
from tests.benchmarks.rig import command, table
from tests.benchmarks.shapes import REFERENCE
from tests.support.site import FEBRUARY, JANUARY
from tests.support.tablespaces import add_tablespace

SETUPS = {
    "Local": {},
    "Tablespace": {"tablespace": "on btrfs"},
    "Rows": {"layout": "rows"},
    "Rows, both keys": {"layout": "rows", "keep_indexes": True, "remote_estimates": True},
    "Columnar, `remote_estimates`": {"layout": "columnar", "remote_estimates": True},
}


def interleaved(connections, query, seconds=1.0, rounds=300):
    """The median ms on each connection, which take turns with the same text.

    Each goes on until it has used its seconds. Its first turn counts only if it is its last.
    """
    random, times = Random(1), [[] for _ in connections]
    for _ in range(rounds):
        text = query(random).encode()
        for connection, taken in zip(connections, times, strict=True):
            if sum(taken) < seconds:
                started = time.perf_counter()
                result = connection.pgconn.exec_(text)
                taken.append(time.perf_counter() - started)
                assert not result.error_message, result.error_message
    return [median(taken[1:] or taken) * 1000 for taken in times]


def _figure(number):
    return f"{number:,.{2 if number < 1 else 1 if number < 30 else 0}f}"


def _row(name, times):
    local, *others = times
    return [name, _figure(local), *(f"{_figure(ms)} ({_figure(ms / local)})" for ms in others)]


def _open(stack, rig, shape, **settings):
    site = stack.enter_context(rig.site(shape, prepare=False))
    site.only("cpu", **settings)
    return site


def _put_in_place(rig, site):
    """Cluster or move January as the site is configured to. Returns its size as a share."""
    settings = site.settings["tables"]["cpu"]
    if local := "tablespace" in settings:
        settings["tablespace"] = add_tablespace(site, rig.servers.archive.data.parent)
    site.init()
    site.run("cluster" if local else "move", "2016-01")
    month = site.partitions()["2016-01"]
    assert month["bytes_source"] == "compsize"
    return month["bytes"] / month["original_bytes"]


def dashboard(rig):
    with ExitStack() as stack:
        sites = [_open(stack, rig, Metrics(), **settings) for settings in SETUPS.values()]
        sizes = [_put_in_place(rig, site) for site in sites[1:]]
        connections, rows = [site.connect() for site in sites], []
        for connection in connections:  # into the page cache
            connection.execute("SELECT FROM cpu WHERE m0 < 0")
        for group, seconds in ((BY_HOST, 0.7), (ALL_HOSTS, 3)):
            times = {name: interleaved(connections, q, seconds) for name, q in group.items()}
            ratios = zip(
                *([ms / local for ms in rest] for local, *rest in times.values()), strict=True
            )
            rows += [_row(name, found) for name, found in times.items()]
            rows.append(
                ["**Geometric mean**", "", *(f"**{geometric_mean(r):.2f}**" for r in ratios)]
            )
        rows += [_row(name, interleaved(connections, q, 0.5)) for name, q in OTHERS.items()]
        rows.append(["**Size**", "100%", *(f"**{size:.1%}**" for size in sizes)])
    rig.forget(Metrics())
    return table(["ms", *SETUPS], rows)


def latest(rig):
    """24 months behind a live one, on a table that `partition` has made."""
    shape = Metrics(days=731 + 30, step=7200, partitioned=False)
    with ExitStack() as stack:
        sites = [_open(stack, rig, shape) for _ in range(2)]
        for site in sites:
            site.init()
            site.run("partition", "cpu", "--key", "time")
        sites[1].run("move", "2016-01..2017-12")
        connections = [site.connect() for site in sites]
        for connection in connections:
            connection.execute("VACUUM cpu_y2018m01")
        times = {name: interleaved(connections, query) for name, query in LATEST.items()}
        sites[1].configure("cpu", remote_estimates=True)
        sites[1].run("run")
        rows = []
        for name, (local, archived) in times.items():
            again, estimated = interleaved(connections, LATEST[name], 0.5)
            figures = (local, archived, archived - local, estimated - again)
            rows.append([name, *(f"{ms:.2f}" for ms in figures)])
    rig.forget(shape)
    return table(["ms", "Local", "Archived", "More", "More with `remote_estimates`"], rows)


def _hour(series):
    def query(random):
        items = ", ".join(str(10000 + n) for n in random.sample(range(250), series))
        start = JANUARY + random.randrange(30 * 86400)
        return (
            f"SELECT clock, value FROM history WHERE itemid IN ({items})"
            f" AND clock >= {start} AND clock < {start + 3600}"
        )

    return query


def _of_one_series(text):
    where = f"itemid = {{}} AND clock >= {JANUARY} AND clock < {FEBRUARY}"
    return lambda random: text.format(where.format(10000 + random.randrange(250)))


ON_THE_REFERENCE_MONTH = {
    "An hour of one series": _hour(1),
    "An hour of 5 series": _hour(5),
    "`min(clock)` of one series": _of_one_series("SELECT min(clock) FROM history WHERE {}"),
    "The last value of one series": _of_one_series(
        "SELECT value FROM history WHERE {} ORDER BY clock DESC LIMIT 1"
    ),
    "A month of one series": _of_one_series("SELECT clock, value FROM history WHERE {}"),
}


def kept_indexes(rig):
    """The reference month as rows, before and after `run` has given it its btree."""
    with rig.site(REFERENCE) as local, rig.site(REFERENCE) as site:
        moved, columns = command(site, "move", "2018-01"), []
        connections = [local.connect(), site.connect()]
        for keep in (False, True):
            site.configure(keep_indexes=keep)
            took = command(site, "run") if keep else moved
            month = site.partitions()["2018-01"]
            for connection in connections:  # the heap and the btree, into the page cache
                connection.execute("""SELECT sum(ns) FROM history WHERE ns < 0; BEGIN;
                    SET LOCAL enable_seqscan = off; SELECT FROM history WHERE clock % 2 = 2; COMMIT""")
            columns.append(
                [
                    *(
                        " / ".join(_row("", interleaved(connections, query, rounds=1000))[1:])
                        for query in ON_THE_REFERENCE_MONTH.values()
                    ),
                    f"{month['bytes'] / month['original_bytes']:.1%}",
                    f"{took.seconds:.1f} s",
                ]
            )
    names = [*ON_THE_REFERENCE_MONTH, "Size", "The move, and then the `run`"]
    return table(
        ["Local / archived, ms", "Default", "`keep_indexes`"], zip(names, *columns, strict=True)
    )
