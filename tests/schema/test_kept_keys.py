"""Foreign keys from the table hold for its archived rows."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support import devices
from tests.support.devices import on_both, outcome
from tests.support.refusals import assert_refused
from tests.support.site import FEBRUARY, JANUARY, create_database, day, drop_database
from tests.support.twin import Twins

VIOLATION = "23503"
LATE = JANUARY + 5
ROUNDS = 48
ORPHANS = "SELECT count(*) FROM history WHERE itemid NOT IN (SELECT id FROM items)"


def archived(site, layout="rows"):
    devices.create(site)
    site.configure(layout=layout, premake=0)
    site.init("--move-keys")
    site.run("move", "2018-01")


def test_they_act_as_on_a_twin_and_come_back(site, layout):
    devices.create(site)
    site.configure(layout=layout, keep_source="1 day")
    before = site.dump("--schema=public", "--no-acl")
    site.init()
    assert_refused(site, "move", "2018-01", saying="init --move-keys")
    assert "needs the archive" in site.run("init", "--move-keys").err
    site.run("move", "2018-01")

    insert = "INSERT INTO history VALUES ({})".format
    on_both(site, insert(f"1, {LATE}, NULL, 'nobody', NULL"))
    on_both(site, insert(f"77, {LATE}"), VIOLATION)
    on_both(site, insert(f"2, {LATE}, 1, 'new', 1"), VIOLATION)
    on_both(site, insert(f"2, {LATE}, 1, 'new', 1") + "; INSERT INTO makers VALUES ('new', 1)")
    on_both(site, "DELETE FROM owners WHERE id = 1")
    on_both(site, "DELETE FROM owners; INSERT INTO owners VALUES (9)", VIOLATION)
    on_both(site, "DELETE FROM makers WHERE name = 'unused'")
    on_both(site, "DELETE FROM makers WHERE name = 'old'", VIOLATION)
    on_both(site, "DELETE FROM makers WHERE name = 'old'; INSERT INTO makers VALUES ('old', 1)")
    on_both(site, "DELETE FROM makers WHERE name = 'new'; DELETE FROM history WHERE maker = 'new'")
    on_both(site, "UPDATE rooms SET id = 19 WHERE id = 9", VIOLATION)
    on_both(site, "DELETE FROM rooms WHERE id IN (1, 9)")
    on_both(site, "UPDATE items SET id = id + 20 WHERE id IN (3, 9); UPDATE items SET note = 'x'")
    on_both(site, "DELETE FROM items WHERE id IN (4, 29)")
    on_both(site, "UPDATE history SET room = room, ns = NULL WHERE itemid = 5")
    on_both(site, "TRUNCATE items", "0A000")
    assert "Use DELETE" in outcome(site, "public", "TRUNCATE items CASCADE")[1]

    # Through renames on both sides, and a migration that has the archive make its view anew.
    renames = """ALTER TABLE rooms RENAME {0} TO {1}; ALTER TABLE history RENAME {2} TO {3};
                 ALTER TABLE {4} RENAME TO {5}"""
    on_both(site, renames.format("id", '"N o"', "room", '"R m"', "items", "things"))
    on_both(
        site, "ALTER TABLE history ADD v varchar(3); ALTER TABLE history ALTER v TYPE varchar(5)"
    )
    on_both(site, 'DELETE FROM rooms WHERE "N o" = 2; DELETE FROM things WHERE id = 6')
    change = f'UPDATE history SET "R m" = {{}} WHERE itemid = 7 AND clock < {FEBRUARY}'
    if layout == "rows":
        on_both(site, change.format(77), VIOLATION)
        on_both(site, change.format(8))
    else:
        assert "cannot change its foreign key" in outcome(site, "public", change.format(77))[1]
    on_both(site, renames.format('"N o"', "id", '"R m"', "room", "things", "items"))
    on_both(site, "ALTER TABLE history DROP v")

    site.run("compact", "2018-01", "--layout", "columnar" if layout == "rows" else "rows")
    on_both(site, "DELETE FROM items WHERE id = 7")
    on_both(site, insert(f"7, {LATE}"), VIOLATION)
    site.run("verify")
    site.primary.run("pg_dump", site.primary.dsn(site.database, "app"))
    admins = ["--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()]
    site.run("uninstall", *admins)
    assert site.dump("--schema=public", "--no-acl") == before
    on_both(site, "DELETE FROM items WHERE id = 8")


def test_an_equal_key_that_looks_different_cascades(site):
    sizes = """CREATE TABLE sizes (n numeric PRIMARY KEY); INSERT INTO sizes VALUES (1.0);
               ALTER TABLE history ADD size numeric DEFAULT 1.0 REFERENCES sizes ON UPDATE CASCADE"""
    twins = Twins(site, "rows", sizes)
    assert twins.both("UPDATE sizes SET n = 1.00") == 1
    twins.agree()


def test_offline_in_the_trash_and_on_new_partitions(site):
    archived(site)
    site.run("offline")
    assert "is offline" in outcome(site, "public", "DELETE FROM items WHERE id = 9")[1]
    assert outcome(site, "public", f"INSERT INTO history VALUES (77, {LATE})")[0] == VIOLATION
    site.sql(f"INSERT INTO history VALUES (1, {LATE}); INSERT INTO twin.history VALUES (1, {LATE})")
    site.run("online")
    on_both(site, "DELETE FROM items WHERE id = 1")

    site.sql(
        "CREATE TABLE theirs PARTITION OF history FOR VALUES FROM (1598918400) TO (1601510400)"
    )
    site.configure(drop_after="1 month")
    assert "overdue: settle the foreign keys" in site.findings()
    site.night(day("2018-03-03"))
    for clock in (1520000000, 1600000000):
        assert outcome(site, "public", f"INSERT INTO history VALUES (77, {clock})")[0] == VIOLATION
    assert (
        outcome(site, "public", "INSERT INTO history SELECT 2, 1600000000 FROM rooms")[0] == "23505"
    )
    site.sql("DELETE FROM items WHERE id = 9")
    assert_refused(site, "undrop", "2018-01", saying="begin with (9)")
    site.sql("INSERT INTO items VALUES (9)")
    site.run("undrop", "2018-01")
    on_both(site, "DELETE FROM items WHERE id = 9")

    site.sql("CALL archiver.drop_foreign_key('history', 'to_rooms')", user="tool")
    site.sql("ALTER TABLE twin.history DROP CONSTRAINT to_rooms")
    on_both(
        site,
        f"DROP TABLE rooms; DROP TABLE owners CASCADE; INSERT INTO history VALUES (2, {LATE}, 77)",
    )
    on_both(site, f"ALTER TABLE history DROP maker; INSERT INTO history VALUES (3, {LATE})")
    site.run("restore", "2018-01")
    keys = "SELECT conname, convalidated FROM pg_constraint WHERE conrelid = 'history_y2018m01'::regclass"
    assert site.sql(keys + " AND contype = 'f'") == [("to_items", True)]
    assert site.sql("SELECT tgname FROM pg_trigger WHERE tgname ~ '^archiver_key'") == []


def test_a_key_that_only_one_partition_has_and_a_delete_during_its_move(site, network):
    site.history()
    site.sql("""CREATE TABLE items AS SELECT DISTINCT itemid AS id FROM history;
        ALTER TABLE items ADD PRIMARY KEY (id);
        ALTER TABLE history_y2018m01 ADD FOREIGN KEY (itemid) REFERENCES items ON DELETE CASCADE""")
    before = site.dump("--schema=public", "--no-acl")
    site.init()
    for command, item in (("move", 10001), ("restore", 10002)):
        network.at(b"DISCARD TEMP", do=lambda: site.sql(f"DELETE FROM items WHERE id = {item}"))  # noqa: B023
        assert "caught up" in site.run(command, "2018-01").out
        assert site.value(f"{ORPHANS} AND clock < {FEBRUARY}") == 0
        site.sql(f"INSERT INTO history VALUES (77, {FEBRUARY}, 0, 0)")
    assert site.dump("--schema=public", "--no-acl") == before
    assert site.admin("TABLE archiver.foreign_keys") == []


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_delete_that_could_not_see_a_late_row_fails(site, isolation):
    devices.create(site)
    site.init("--move-keys")
    deleter = site.connect()
    if isolation == "REPEATABLE READ":
        deleter.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    site.run("move", "2018-01")
    if isolation == "REPEATABLE READ":  # nor could it see that the partition has moved
        with pytest.raises(psycopg.errors.SerializationFailure):
            deleter.execute("DELETE FROM items WHERE id = 9")
        deleter.execute("ROLLBACK")
    deleter.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT count(*) FROM history")
    site.sql(f"INSERT INTO history VALUES (9, {LATE})")
    namespace = site.value("SELECT namespace FROM archiver.installation", "tool")
    site.on_archive(f"CALL {namespace}.prune_referrers()")
    deleter.execute("DELETE FROM items WHERE id = 8")
    with pytest.raises(psycopg.errors.SerializationFailure):
        deleter.execute("DELETE FROM items WHERE id = 9")
    deleter.execute("ROLLBACK; DELETE FROM items WHERE id = 9")
    assert site.value(ORPHANS) == 0


def test_on_postgresql_18(clusters):
    site = clusters.site(18, 15)
    devices.create(site)
    site.init("--move-keys")
    add = "ALTER TABLE history_y2018m01 ADD CONSTRAINT k FOREIGN KEY (ns) REFERENCES rooms NOT ENFORCED"
    site.sql(add)
    assert "k is NOT ENFORCED" in site.run("move", "2018-01", code=1).err
    site.sql("ALTER TABLE history_y2018m01 DROP CONSTRAINT k")
    site.run("move", "2018-01")
    on_both(site, "DELETE FROM owners", "23001")
    on_both(site, "DELETE FROM makers WHERE name = 'old'", VIOLATION)
    on_both(site, "DELETE FROM rooms WHERE id = 9; DELETE FROM items WHERE id = 8")


def test_a_copy_of_the_primary_cascades_nothing_to_the_archive(site):
    archived(site)
    before, copy = site.rows(), f"{site.database}_copy"
    create_database(site.primary, copy, f"TEMPLATE {site.database}")
    site.stack.callback(drop_database, site.primary, copy)
    with site.primary.connect(copy, "app") as connection:
        for table in ("items", "rooms"):
            with pytest.raises(psycopg.Error, match="is a copy of the primary"):
                connection.execute(f"DELETE FROM {table} WHERE id = 9")
    assert site.rows() == before


def test_late_inserts_racing_deletes_leave_no_orphan(site, layout):
    archived(site, layout)
    # CASCADE, SET NULL, RESTRICT and a deferred NO ACTION, each with the column that refers to it.
    keys = [("items", "id", "itemid"), ("rooms", "id", "room"), ("owners", "id", "owner")]
    keys.append(("makers", "n", "ns"))
    rounds = range(100, 100 + ROUNDS)
    for table, column, _ in keys:
        more = ", 'x'" if table == "makers" else ""
        columns = column + (", name" if more else "")
        site.sql(f"INSERT INTO {table} ({columns}) SELECT unnest(%s::int[]){more}", [list(rounds)])
    start = threading.Barrier(3)

    def race(seed, statement):
        rng, connection, seen = random.Random(seed), site.connect(), Counter()
        for n in rounds:
            table, column, _ = keys[n % len(keys)]
            isolation = rng.choice(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ"])
            # A transaction that has read the archive keeps that snapshot of it.
            read = rng.choice(["", "SELECT FROM history_y2018m01 LIMIT 1;"])
            pause = f"SELECT pg_sleep({rng.random() / 50})"
            work = statement.format(n=n, table=table, column=column)
            start.wait(30)
            try:
                connection.execute(
                    f"SET TRANSACTION ISOLATION LEVEL {isolation}; {read} {pause}; {work}; {pause}"
                )
                seen["done"] += 1
            except (psycopg.errors.ForeignKeyViolation, psycopg.errors.SerializationFailure):
                seen["refused"] += 1
        return seen

    insert = "INSERT INTO history VALUES ({{n}}, {}, {{n}}, 'x', {{n}}, {{n}})".format
    statements = [insert(LATE), insert(LATE + 1), "DELETE FROM {table} WHERE {column} = {n}"]
    with ThreadPoolExecutor(3) as pool:
        *inserted, deleted = pool.map(race, range(3), statements)
    assert deleted["done"]
    assert sum(inserted, Counter()).keys() == {"done", "refused"}
    for table, column, referring in keys:
        orphans = f"SELECT * FROM history WHERE {referring} NOT IN (SELECT {column} FROM {table})"
        assert site.sql(orphans) == []
