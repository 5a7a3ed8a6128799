"""A copy of the primary reads the archive, and can change nothing there."""

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.clusters import link_to, point_at
from tests.support.site import FEBRUARY, JANUARY, MARCH, create_database, drop_database, eventually

MONTHS = ("2018-01", "2018-02", "2018-03")
ARCHIVED = {"history_y2018m01": JANUARY, "history_y2018m02": FEBRUARY}  # rows, and columnar
LATE = f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)"


def production(site):
    site.archived(months=MONTHS, step=86400)
    site.run("move", "2018-02", "--layout", "columnar")
    return site.rows()


def relayed(clusters, site):
    """A port that leads to the archive as if from another host."""
    return conninfo_to_dict(clusters.elsewhere(site.archive).route("", site.archive.port))["port"]


def writes():
    for partition, start in ARCHIVED.items():
        for table in ("history", partition):
            yield f"INSERT INTO {table} VALUES (1, {start}, 0, 0)"
            yield f"UPDATE {table} SET value = -1 WHERE clock >= {start}"
            yield f"DELETE FROM {table} WHERE clock >= {start}"
    yield f"WITH gone AS (DELETE FROM history WHERE clock < {MARCH} RETURNING 1) TABLE gone"
    yield f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0) ON CONFLICT DO NOTHING"
    yield "SAVEPOINT s; DELETE FROM history WHERE false; ROLLBACK TO s; DELETE FROM history"
    yield "SET LOCAL session_replication_role = replica; DELETE FROM history"


def assert_is_a_harmless_copy(server, database, count):
    with server.connect(database) as copy:
        for statement in writes():
            if "replica" not in statement:
                statement = f"SET LOCAL ROLE app; {statement}"
            refused = pytest.raises(psycopg.Error, match="is a copy of the primary")
            with refused, copy.transaction():
                copy.execute(statement)
    with server.connect(database, "app") as copy:
        with (
            pytest.raises(psycopg.Error, match="is a copy of the primary"),
            copy.cursor().copy("COPY history FROM STDIN") as rows,
        ):
            rows.write_row([1, JANUARY, 0, 0])
        assert copy.execute("SELECT count(*) FROM history").fetchone() == (count,)
        # Its hot months work, even by statements that have to look in the archived ones.
        for statement in (
            f"INSERT INTO history VALUES (7, {MARCH}, 0, 0)",
            "UPDATE history SET value = 1 WHERE itemid = 7",
            "DELETE FROM history WHERE itemid = 7",
        ):
            assert copy.execute(statement).rowcount == 1

        # Its migrations stay with it.
        notices = []
        copy.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        copy.execute("ALTER TABLE history DROP ns, ADD note text DEFAULT 'staging'")
        assert "is a copy of the primary" in notices[0]
        assert copy.execute("SELECT count(value) FROM history").fetchone() == (count,)


def assert_untouched(site, before):
    assert site.rows() == before
    namespace = site.stored().split(".")[0]
    names = site.on_archive(f"SELECT DISTINCT name FROM {namespace}.columns ORDER BY 1")
    assert names == [("clock",), ("itemid",), ("ns",), ("value",)]
    site.sql(LATE)
    site.run("verify")


def test_a_template_copy_and_a_restored_dump(site, clusters):
    before, template = production(site), f"{site.database}_copy"
    create_database(site.primary, template, f"TEMPLATE {site.database}")
    site.stack.callback(drop_database, site.primary, template)
    assert_is_a_harmless_copy(site.primary, template, len(before))

    staging, dump = clusters.new("staging"), clusters.folder / "dump"
    create_database(staging, site.database)
    with staging.connect() as admin:
        admin.execute("GRANT app TO tool")
    site.primary.run("pg_dump", "-Fc", "-f", dump, site.primary.dsn(site.database))
    staging.run("pg_restore", "-d", staging.dsn(site.database), dump)
    assert_is_a_harmless_copy(staging, site.database, len(before))
    assert_untouched(site, before)

    # A dump that is restored in the primary's own place has to be adopted too.
    before = site.rows()
    drop_database(site.primary, site.database)
    create_database(site.primary, site.database)
    site.primary.run("pg_restore", "-d", site.primary.dsn(site.database), dump)
    with pytest.raises(psycopg.Error, match="init --adopt"):
        site.sql(LATE)
    for command in (["init"], ["restore", "2018-01"]):
        assert "of which this is a copy" in site.run(*command, code=1).err
    site.run("init", "--adopt")
    assert site.sql("DELETE FROM history WHERE itemid = 1") == 1


def test_a_base_backup_on_another_host(clusters):
    """It has the primary's port and address, as `localhost` has, but comes from elsewhere."""
    site = clusters.site()
    before, primary = production(site), site.primary
    site.run("run")
    clone = clusters.backup(primary, "clone")
    primary.stop("fast")
    clone.port = primary.port
    clone.start()
    port = relayed(clusters, site)
    link_to(site, port)
    point_at(site, clone)
    site.settings["archives"]["cold"]["link"] = f"port={port}"

    assert site.admin("SELECT archiver.is_copy()") == [(False,)]
    for command in (["restore", "2018-01"], ["compact", "2018-01"], ["run"], ["init"]):
        assert "from 127.0.0.2" in site.run(*command, code=1).err
    assert "from 127.0.0.2" in site.init("--new-password", code=1).err
    assert_is_a_harmless_copy(clone, site.database, len(before))

    clone.stop("fast")
    primary.start()
    del site.settings["archives"]["cold"]["link"]
    assert_untouched(site, before)

    # The primary itself gets a new address: first one that was foreseen, then one to adopt.
    site.settings["archives"]["cold"]["link_from"] = ["127.0.0.2/31"]
    site.run("init")
    link_to(site, port)
    assert site.sql("DELETE FROM history WHERE itemid = 1") == 1
    site.settings["archives"]["cold"].update(link_from=[], link=f"port={port}")
    site.run("init", "--adopt")
    site.sql(LATE)
    link_to(site, site.archive.port)
    with pytest.raises(psycopg.Error, match=r"from 127\.0\.0\.1"):
        site.sql(LATE)


def test_a_standby_that_takes_over_can_write_at_once(clusters):
    site = clusters.site()
    site.archived(step=86400)
    leader, elsewhere = site.primary, clusters.elsewhere(site.primary)
    standby = clusters.backup(leader, "standby")
    (standby.data / "standby.signal").touch()
    standby.configure(primary_conninfo=elsewhere.route(leader.dsn(), leader.port))
    standby.start()
    replaying = "SELECT count(replay_lsn) FROM pg_stat_replication"
    eventually(lambda: site.value(replaying, "postgres"))
    site.run("run")

    leader.stop("fast")
    standby.stop("fast")
    (standby.data / "standby.signal").unlink()
    standby.port = leader.port
    standby.start()
    link_to(site, relayed(clusters, site))
    site.sql(LATE)
    site.run("run")
    assert site.sql("DELETE FROM history WHERE itemid = 1") == 1


def test_the_guard_comes_and_goes_with_the_archived_partitions(site):
    ours = "SELECT count(*) FROM pg_trigger WHERE tgname ~ '^archiver_copy' AND tgenabled = 'A'"
    site.archived(step=86400)
    assert site.value(ours) == 3
    site.sql("ALTER TABLE history DISABLE TRIGGER USER")
    assert "overdue: guard public.history" in site.findings()
    assert "guarded public.history" in site.run("run").out
    assert site.value(ours) == 3
    site.run("offline")
    assert site.value(ours) == 0
    site.run("online")
    assert site.value(ours) == 3
    site.run("restore", "2018-01")
    assert site.value("SELECT count(*) FROM pg_trigger WHERE tgname ~ '^archiver'") == 0
