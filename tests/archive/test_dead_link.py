"""`offline` with an archive that hangs, and the timer that calls it."""

import os
import re
import shlex
import signal
import threading
from contextlib import contextmanager, suppress

import psycopg
import pytest

from tests.support.site import DEPLOY, JANUARY, eventually

COUNT = "SELECT count(*) FROM history"
WAITING = """SELECT pid FROM pg_stat_activity
             WHERE wait_event_type = 'Extension' AND datname = current_database()"""
LINKS = "SELECT srvname, srvoptions FROM pg_foreign_server ORDER BY 1"


@contextmanager
def frozen(server):
    """The kernel still accepts connections for it, and nothing answers them."""
    postmaster = int((server.data / "postmaster.pid").read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(postmaster, signal.SIGCONT)


@contextmanager
def dashboards(site):
    """Two that try again at once, as a role that ours is no member of. Yields their answers."""
    answers, done = [], threading.Event()

    def keep_asking(connection):
        while not done.wait(0.005):
            with suppress(psycopg.Error):
                answers.append(connection.execute(COUNT).fetchone()[0])

    site.sql("GRANT SELECT ON history TO visitor")
    connections = [site.connect("visitor") for _ in range(2)]
    threads = [threading.Thread(target=keep_asking, args=[one]) for one in connections]
    for thread in threads:
        thread.start()
    try:
        eventually(lambda: len(site.admin(WAITING)) == 2)
        yield answers
    finally:
        done.set()
        for connection, thread in zip(connections, threads, strict=True):
            connection.cancel()
            thread.join()


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("archiver.archive.dead_link.ANSWER_SECONDS", 1.5)
    monkeypatch.setattr("archiver.commands.offline.SECOND_LOOK_SECONDS", 0)


def tick(site):
    """What the timer does."""
    service = (DEPLOY / "archiver-outage.service").read_text()
    calls = re.findall(r"(?m)^ExecStart=\S+ (.*)", service)
    return "".join(site.run(*shlex.split(call)).text for call in calls)


def test_the_timer_and_an_archive_that_hangs_under_two_dashboards(site, quick):
    before = site.archived()
    links, log = site.admin(LINKS), site.run("log").out
    other_archiver = site.connect("tool")
    other_archiver.execute(
        "SELECT pg_advisory_lock(x'61726368'::bigint << 32 | 'history'::regclass::oid::bigint)"
    )
    assert tick(site).count("nothing to do") == 2
    assert site.run("log").out == log
    other_archiver.close()

    with frozen(site.archive), dashboards(site) as answers:
        assert "would cancel 2 statements" in site.run("offline", "--dry-run").out
        assert len(site.admin(WAITING)) == 2
        said = tick(site)
        assert "archive cold is down: it did not answer" in said
        assert "cancelled 2 statements" in said
        eventually(lambda: answers)
        site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)")
        assert tick(site).count("nothing to do") == 2
    assert site.admin(LINKS) == links
    assert "brought public.history 2018-01 online" in tick(site)
    assert site.rows() == sorted([*before, f"(1,{JANUARY},0,0)"])
    assert "archiver offline --if-down" in site.run("log").out


def test_one_partition_hangs_and_the_grant_is_lacking(site, quick):
    site.archived()
    site.impatient()
    site.admin("REVOKE pg_signal_backend FROM tool")
    server, database = site.archives["cold"]
    with server.connect(database) as blocker, blocker.transaction():
        blocker.execute(f"LOCK {site.stored()}")
        with dashboards(site):
            assert "GRANT pg_signal_backend" in site.run("offline", code=1).err
            site.admin("GRANT pg_signal_backend TO tool")
            assert "cancelled 2 statements" in site.run("offline").out


def test_a_slow_query_on_a_healthy_archive_is_not_cancelled(site):
    site.archived()
    site.impatient()
    reader = site.connect()
    with reader.transaction():
        expected = reader.execute(COUNT).fetchone()
        assert "cancel" not in site.run("offline", code=1).text
        assert reader.execute(COUNT).fetchone() == expected


@pytest.mark.parametrize("next_command", [["online", "--if-up"], ["run"]], ids=["timer", "run"])
def test_a_kill_leaves_no_link_blocked(site, network, next_command):
    before = site.archived()
    role = site.value("SELECT umoptions[1] FROM pg_user_mappings", "postgres").split("=")[1]
    site.on_archive(f"ALTER ROLE {role} NOLOGIN")  # down for the application, though not for us
    network.at(b"ADD service", b"DETACH", do=lambda: (killed.kill(), killed.wait(), network.cut()))
    killed = site.spawn("offline", "--if-down")
    assert "not permitted to log in" in killed.communicate(timeout=120)[0]
    site.on_archive(f"ALTER ROLE {role} LOGIN")
    with pytest.raises(psycopg.OperationalError, match="service"):
        site.rows()
    eventually(lambda: not site.admin("SELECT FROM pg_locks WHERE locktype = 'advisory'"))
    site.run(*next_command)
    assert site.rows() == before
