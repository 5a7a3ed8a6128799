"""Standbys, failovers and copies of the primary, as in docs/operations.md."""

import pytest

from tests.support.clusters import point_at
from tests.support.proxy import PHASES, intercepted
from tests.support.site import JANUARY, create_database, eventually

LATE = f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)"


def on(server, statement):
    with server.connect() as connection:
        return connection.execute(statement).fetchall()


def caught_up(standby, leader):
    [(position,)] = on(leader, "SELECT pg_current_wal_flush_lsn()::text")
    eventually(lambda: on(standby, f"SELECT pg_last_wal_replay_lsn() >= '{position}'")[0][0])


def test_standbys_and_failover(clusters):
    site = clusters.site()
    before = site.archived()
    site.impatient()
    leader, standby = site.primary, clusters.standby(site.primary)

    on(standby, "SELECT pg_wal_replay_pause()")
    assert "is behind" in site.run("restore", "2018-01", code=1).err
    with standby.connect(site.database, "app") as reader:
        assert reader.execute("SELECT count(*) FROM history").fetchone() == (len(before),)
    on(standby, "SELECT pg_wal_replay_resume()")
    site.run("move", "2018-01")
    assert site.leftovers() == []

    on(standby, "SELECT pg_wal_replay_pause()")
    site.sql("CREATE TABLE unreplayed AS SELECT generate_series(1, 1000)")
    site.settings["primary"]["max_standby_lag"] = "1 kB"
    assert "the standbys of the primary lag" in site.run("move", "2018-02", code=1).err
    on(standby, "SELECT pg_wal_replay_resume()")

    caught_up(standby, leader)
    point_at(site, standby)
    assert "standby" in site.run("run").out
    leader.stop()
    on(standby, "SELECT pg_promote()")
    assert "init --adopt" in site.run("move", "2018-02", code=1).err
    site.run("init", "--adopt")
    assert "created" in site.run("run").out
    site.run("restore", "2018-01")
    assert site.rows() == before


def test_failover_to_a_standby_that_missed_the_swap(clusters):
    site = clusters.site()
    site.history()
    standby = clusters.standby(site.primary)
    with intercepted(site) as network:
        site.init()
        network.at(
            *PHASES["index"], do=lambda: (caught_up(standby, site.primary), standby.stop("fast"))
        )
        site.run("move", "2018-01")
        site.sql(LATE)
        once_live = site.stored()
        site.primary.stop()
        (standby.data / "standby.signal").unlink()
        standby.start()
        point_at(site, standby)
        site.run("init", "--adopt")
        assert "it has been live" in site.run("move", "2018-01").err
        assert site.stored() != once_live
        assert site.on_archive(f"SELECT count(*) FROM {once_live} WHERE archiver_1_itemid = 1") == [
            (1,)
        ]
        assert "orphan" in site.findings()


@pytest.mark.parametrize("kind", ["clone", "dump"])
def test_a_staging_copy_cannot_harm_the_archive(clusters, kind):
    site = clusters.site()
    before, production = site.archived(), site.primary
    if kind == "clone":
        staging = clusters.backup(production, "staging")
        staging.start()
    else:
        staging = clusters.new("staging")
        create_database(staging, site.database)
        production.run(
            "pg_dump", "-Fc", "-f", clusters.folder / "dump", production.dsn(site.database)
        )
        staging.run("pg_restore", "-d", staging.dsn(site.database), clusters.folder / "dump")
        with staging.connect() as admin:
            admin.execute("GRANT app TO tool")
    point_at(site, staging)
    site.configure(drop_after="1 day", keep_trash="0 s")
    for command in (["restore", "2018-01"], ["compact", "2018-01"], ["run"], ["run"], ["init"]):
        assert "belongs to another primary" in site.run(*command, code=1).err
    site.run("offline")  # which keeps the copy's own SQL away from the archive too
    site.sql("DELETE FROM history")
    point_at(site, production)
    assert site.rows() == before
    site.run("verify")
