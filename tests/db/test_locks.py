"""Our locks never hold up the application, and keep a second archiver out."""

import signal

import pytest

from archiver import config_file
from archiver.cli.terminal import Terminal
from archiver.db import Context, Purpose
from archiver.db.locks import giving_way, with_locks
from archiver.db.sql import Name
from archiver.errors import ArchiverError, BusyError
from tests.support.application import Application
from tests.support.interruptions import COPYING, slow_move
from tests.support.proxy import PHASES
from tests.support.site import JANUARY, eventually

END_WATCHER = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                 WHERE datname = current_database() AND query ~ '^-- End those of our sessions'"""


def test_a_second_process_is_told_who_holds_the_table(site):
    process = slow_move(site)
    assert f"pid {process.pid}" in site.run("move", "2018-02", code=1).err
    assert "stuck" not in site.findings()


def test_a_long_reader_makes_us_give_up_and_never_the_application(site):
    site.history()
    site.impatient()
    site.init()
    reader = site.connect()
    reader.execute("BEGIN; SELECT count(*) FROM history; SELECT pg_sleep(1)")
    application = Application(site)
    with application.running():
        assert f"process {reader.info.backend_pid}" in site.run("move", "2018-01", code=1).err
    assert application.longest_lock_wait < 0.25
    reader.execute("COMMIT")
    site.run("move", "2018-01")
    application.compare()
    assert site.leftovers() == []


@pytest.mark.parametrize("then", [[], [b"pg_current_xact_id"]], ids=["in a swap", "at its end"])
def test_a_stalled_tool_loses_its_locks(site, network, then):
    site.history()
    site.init()
    application = site.connect()
    application.execute("SET lock_timeout = '2s'")

    def stall():
        process.send_signal(signal.SIGSTOP)
        application.execute(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")
        process.send_signal(signal.SIGCONT)

    network.at(*PHASES["swap"], *then, do=stall, deliver=True)
    process = site.spawn("move", "2018-01")
    assert process.wait(60) == 0, process.stdout.read()
    assert site.value("SELECT count(*) FROM history_y2018m01 WHERE itemid = 1") == 1


def test_work_that_asks_for_another_try_after_its_deadline_gets_one(site):
    site.history()
    site.init()
    tries = []

    def work(session):
        tries.append(session.pid)
        if len(tries) == 1:
            eventually(
                lambda: not site.admin(f"SELECT FROM pg_stat_activity WHERE pid = {tries[0]}")
            )
            raise BusyError("not yet")

    with Context(config_file.load(site.path), Terminal()) as context:
        with_locks(context, "testing", [Name("public", "history")], work)
    assert tries[0] != tries[-1]


def test_autovacuum_is_ousted(site):
    site.history(series=60)
    site.init()
    site.sql("""ALTER TABLE history_y2018m01 SET (autovacuum_vacuum_cost_delay = 100,
                autovacuum_vacuum_cost_limit = 1); UPDATE history_y2018m01 SET ns = 0""")
    site.admin("ALTER SYSTEM SET autovacuum_naptime = 1")
    try:
        site.admin("SELECT pg_reload_conf()")
        vacuuming = "SELECT FROM pg_stat_progress_vacuum WHERE relid = 'history_y2018m01'::regclass"
        eventually(lambda: site.admin(vacuuming + " AND datname = current_database()"), 60)
        site.run("move", "2018-01")
    finally:
        site.admin("ALTER SYSTEM RESET autovacuum_naptime")
        site.admin("SELECT pg_reload_conf()")
    assert site.tiers()["2018-01"] == "archived"


def test_a_watcher_that_is_terminated_comes_back(site):
    process = slow_move(site)
    eventually(lambda: site.admin(END_WATCHER))
    site.sql("SET lock_timeout = '5s'; ALTER TABLE history ADD note text")
    assert process.poll() is None


def test_work_stops_if_its_watcher_cannot_come_back(site):
    site.write_config()
    with Context(config_file.load(site.path), Terminal()) as context:
        reader = context.session("cold", Purpose.READER)

        def work():
            with giving_way(context, reader):
                site.on_archive(f"ALTER DATABASE {site.archives['cold'][1]} CONNECTION LIMIT 1")
                site.on_archive(END_WATCHER)
                reader.execute("SELECT pg_sleep(60)")

        with pytest.raises(ArchiverError, match="no longer see"):
            work()


def test_a_long_read_on_the_archive_gives_way(site):
    site.archived(series=10)
    site.configure(rate_limit="10 kB/s")
    process = site.spawn("restore", "2018-01")
    eventually(lambda: site.value(COPYING, "postgres"))
    site.on_archive(f"BEGIN; SET lock_timeout = '5s'; LOCK {site.stored()}; COMMIT")
    assert process.poll() is None
