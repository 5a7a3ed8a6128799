"""What the guard against copies of the primary costs the application, by pgbench."""

from tests.benchmarks.rig import latencies, table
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
                scripts = [f"\\set n random(0, 86400)\n{statement.format(t)};\n" for t in TABLES]
                without, guarded = latencies(site, scripts, SECONDS, protocol, commit)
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
