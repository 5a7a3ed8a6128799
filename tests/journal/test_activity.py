"""`archiver log`."""

import json

from archiver.journal.activity import ENTRIES_KEPT
from tests.support.proxy import PHASES


def log(site, *options):
    return json.loads(site.run("log", "--format", "json", *options).out)


def actions(invocation):
    return [
        (entry["action"], entry["table"], entry["period"], entry["outcome"])
        for entry in invocation["entries"]
        if entry["action"]
    ]


def test_what_each_command_did(site, network):
    site.history()
    site.history(table="other")
    site.init()
    site.run("move", "2018-01")
    for unrecorded in (["status"], ["log"], ["restore", "2018-01", "--dry-run"]):
        site.run(*unrecorded)
    site.findings()
    site.sql("CREATE VIEW in_the_way AS SELECT * FROM history_y2018m02")
    site.run("move", "2018-02", "--table", "history", code=1)
    site.run("move", "2017", code=1)
    network.at(*PHASES["copy"], do=lambda: (killed.kill(), killed.wait()))
    killed = site.spawn("restore", "2018-01")
    killed.communicate(timeout=120)

    init, moved, refused, nothing, restore = everything = log(site)
    assert [(one["command"], one["outcome"]) for one in everything] == [
        ("init --primary-admin ... --archive-admin ... --archive cold", "done"),
        ("move 2018-01", "done"),
        ("move 2018-02 --table history", "failed"),
        ("move 2017", "failed"),
        ("restore 2018-01", "unfinished"),
    ]
    assert "the primary is ready" in [entry["message"] for entry in init["entries"]]
    assert actions(moved) == [("move", "public.history", "2018-01", "done")]
    assert 0 < moved["entries"][0]["seconds"] < moved["seconds"]
    assert actions(refused) == [("move", "public.history", "2018-02", "failed")]
    assert "in_the_way" in refused["entries"][0]["message"]
    assert "no partition lies wholly inside" in nothing["message"]
    assert actions(restore) == [("restore", "public.history", "2018-01", "unfinished")]

    assert log(site, "--problems") == [refused, nothing, restore]
    assert log(site, "--table", "history", "--last", "2") == [refused, restore]
    assert site.run("log", "--table", "other").out == "nothing is recorded\n"
    table = site.run("log").out
    assert "failed       archiver move 2017: no partition" in table
    assert "unfinished     restore public.history 2018-01" in table
    assert site.primary.password not in table


def test_it_is_bounded_and_never_fails_a_command(site):
    site.history()
    site.init()
    site.admin(f"""
        INSERT INTO archiver.activity (invocation, number, action, started_at, outcome, message)
        SELECT n / 10, n % 10, 'run', now() - interval '1 year' + n * interval '1 s', 'done', ''
        FROM generate_series(0, {ENTRIES_KEPT + 500}) AS n""")
    site.run("verify")
    [(entries, commands, invocations)] = site.admin(
        """SELECT count(*), count(*) FILTER (WHERE number = 0), count(DISTINCT invocation)
           FROM archiver.activity"""
    )
    assert entries in (ENTRIES_KEPT, ENTRIES_KEPT + 1)
    assert commands == invocations
    assert log(site, "--last", "1")[0]["command"] == "verify"

    site.admin("ALTER TABLE archiver.activity ADD CHECK (false) NOT VALID")
    site.run("move", "2018-01")
    assert site.tiers()["2018-01"] == "archived"
