"""What the guard against copies of the primary costs the application, by pgbench."""

import os
import subprocess
from statistics import mean

from tests.benchmarks.rig import table
from tests.support.site import JANUARY, MARCH

SECONDS = 20
TABLES = ("unguarded", "history")
STATEMENTS = {
    "Insert a hot row": f"INSERT INTO {{}} VALUES (1, {MARCH} + :n, 0, 0)",
    "Update a hot row": f"UPDATE {{}} SET value = :n WHERE itemid = 2 AND clock = {MARCH}",
    "Insert an archived row": f"INSERT INTO {{}} VALUES (1, {JANUARY} + :n, 0, 0)",
}


def guard(rig):
    rows = []
    with rig.site() as site:
        for name in TABLES:
            site.history(months=("2018-01", "2018-02", "2018-03"), table=name)
            site.sql(f"INSERT INTO {name} VALUES (2, {MARCH}, 0, 0)")
            site.configure(name)
        site.init()
        site.run("move", "2018-01..2018-02")
        _remove_guard(site, "unguarded")
        for label, statement in STATEMENTS.items():
            for protocol, commit in (("simple", "on"), ("prepared", "off")):
                without, guarded = _latencies(site, statement, protocol, commit)
                rows.append(
                    [
                        f"{label}; {protocol}, synchronous_commit = {commit}",
                        f"{without:.0f} µs",
                        f"{guarded:.0f} µs",
                        f"{guarded / without - 1:+.1%}",
                    ]
                )
    return table(["", "Without", "With the guard", "Cost"], rows)


def _remove_guard(site, parent):
    for relation, trigger in site.admin(
        f"SELECT relation::text, name FROM archiver.guards('{parent}')"
    ):
        site.admin(f"DROP TRIGGER {trigger} ON {relation}")
    site.on_archive(f"DROP TRIGGER archiver_admit ON {site.stored(f'{parent}_y2018m01')}")


def _latencies(site, statement, protocol, commit):
    """In µs, for each table. One run picks between them at random, so both meet the same noise."""
    scripts = []
    for name in TABLES:
        script = site.folder / f"{name}.pgbench"
        script.write_text(f"\\set n random(0, 86400)\n{statement.format(name)};\n")
        scripts += ["--file", script]
    subprocess.run(
        [site.primary.bin / "pgbench", "--no-vacuum", "--time", str(SECONDS), "--protocol", protocol,
         "--log", "--log-prefix", site.folder / "latencies", *scripts,
         site.primary.address(site.database, "app")],
        env=os.environ
        | {"PGOPTIONS": f"-c synchronous_commit={commit}", "PGPASSWORD": site.primary.password},
        check=True, capture_output=True,
    )  # fmt: skip
    [log] = site.folder.glob("latencies.*")
    lines = [line.split() for line in log.read_text().splitlines()]
    log.unlink()
    return [_central_mean(int(line[2]) for line in lines if line[3] == n) for n in "01"]


def _central_mean(values):
    """Without the slowest and the fastest tenth."""
    ordered = sorted(values)
    return mean(ordered[len(ordered) // 10 : -(len(ordered) // 10)])
