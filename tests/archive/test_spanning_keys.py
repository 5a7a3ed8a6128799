"""A unique key without the id holds across a container's two parts, as it does on the twin."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from tests.archive.test_ids import WITH_ID, kind, late_ids
from tests.support import devices, rollups
from tests.support.application import Application
from tests.support.clusters import link_to
from tests.support.proxy import PHASES
from tests.support.site import IN_JANUARY, JANUARY, create_database, day, drop_database, eventually
from tests.support.twin import Twins

# The archived row with the id 1 has the key (10000, JANUARY). The ids 31 to 59 are in the archived
# range, and free.
KEYED = f"""{WITH_ID}, ADD UNIQUE (itemid, clock), ADD CHECK (ns < 1000);
            DELETE FROM history WHERE id BETWEEN 31 AND 59"""
ARCHIVED, SKIP = 10000, " ON CONFLICT DO NOTHING"
DUPLICATES = "SELECT itemid, clock FROM history GROUP BY 1, 2 HAVING count(*) > 1"


def insert(*items, id_="DEFAULT", ns=0):
    rows = ", ".join(f"({item}, {JANUARY}, 0, {ns}, {id_})" for item in items)
    return f"INSERT INTO history (itemid, clock, value, ns, id) VALUES {rows}"


@pytest.fixture
def twins(site):
    made = Twins(site, "rows", KEYED + "; ALTER TABLE history ADD new int")  # as a trigger's row
    assert kind(site) == "p"
    return made


def require_enforced(twins):
    assert isinstance(twins.both(insert(ARCHIVED)), errors.UniqueViolation)
    assert twins.both(insert(ARCHIVED) + SKIP) == 0
    twins.agree()


def test_writes_agree_with_the_twin(site, twins):
    for statement in (
        insert(1),
        insert(ARCHIVED),
        insert(2, ARCHIVED),
        insert(1, 2, ARCHIVED, 2, 3) + SKIP,
        insert(ARCHIVED, 4) + SKIP + " RETURNING id, itemid;",
        f"WITH added AS ({insert(ARCHIVED, 5)}{SKIP} RETURNING id) SELECT count(*) FROM added",
        f"DO $$ BEGIN {insert(ARCHIVED, 6)}{SKIP}; END $$",
        f"DO $$ BEGIN {insert(ARCHIVED, 7)}; END $$",
        insert(ARCHIVED, ns="NULL") + SKIP,
        insert(ARCHIVED, ns=1000) + SKIP,
        insert(ARCHIVED, ns=1000),
        insert(ARCHIVED).replace("history", "history_y2018m01") + SKIP,
        insert(1, id_=31),
        insert(1, id_=31) + SKIP,
        insert(1, id_=31, ns=1000) + SKIP,
        insert(8, id_=31),
        insert(8),
        insert(9, id_=32) + f", (9, {JANUARY}, 0, 0, 900)" + SKIP,
        insert(10, id_=901) + f", (10, {JANUARY}, 0, 0, 33)" + SKIP,
        f"UPDATE history SET itemid = {ARCHIVED} WHERE itemid = 1",
        "UPDATE history SET itemid = 1 WHERE id = 1",
        "UPDATE history SET itemid = 11 WHERE id = 31",
        "UPDATE history SET itemid = 8 WHERE itemid = 1",
        f"UPDATE history SET clock = {JANUARY} WHERE id = 61",
        f"UPDATE history SET ns = 5, itemid = itemid WHERE {IN_JANUARY}",
        f"INSERT INTO history SELECT itemid, clock + id % 2, 0, 0 FROM history WHERE id < 31{SKIP}",
        "UPDATE history SET clock = clock + 1 WHERE id < 31",
        "UPDATE history SET clock = clock + 2 WHERE id BETWEEN 2 AND 30",
        f"DELETE FROM history WHERE itemid = 11; {insert(11)}",
        f"DELETE FROM history WHERE itemid = 11; {insert(11, id_=31)}",
        'ALTER TABLE history RENAME itemid TO "it\'s %s"; ALTER TABLE history RENAME id TO "Id"',
        f"INSERT INTO history VALUES ({ARCHIVED}, {JANUARY}, 0, 0)",
        f"INSERT INTO history VALUES ({ARCHIVED}, {JANUARY}, 0, 0), (12, {JANUARY}, 0, 0){SKIP}",
        'UPDATE history SET "it\'s %s" = 12 WHERE "Id" = 1',
        'ALTER TABLE history RENAME "it\'s %s" TO itemid; ALTER TABLE history RENAME "Id" TO id',
        "ALTER TABLE history DROP note, ADD r int NOT NULL DEFAULT 7",
        "ALTER TABLE history ADD at timestamptz DEFAULT '2018-01-01Z' CHECK (at >= '2018-01-01Z')",
        "SET DateStyle = 'SQL'; SET TimeZone = 'Asia/Kolkata'",  # whose IST is read as Israel's
        f"DO $$ BEGIN {insert(ARCHIVED)}{SKIP}; END $$",
        "RESET DateStyle; RESET TimeZone",
    ):
        twins.both(statement)
        twins.agree()
    require_enforced(twins)
    copy = "COPY history (itemid, clock, value, ns) FROM STDIN"
    with pytest.raises(errors.UniqueViolation), twins.table.cursor().copy(copy) as rows:
        rows.write(f"20\t{JANUARY}\t0\t0\n{ARCHIVED}\t{JANUARY}\t0\t0\n")
    with pytest.raises(errors.UniqueViolation):
        site.admin(f"SET session_replication_role = replica; {insert(ARCHIVED)}")
    site.sql("GRANT INSERT ON history TO visitor")
    assert site.sql(insert(ARCHIVED, id_=902) + SKIP, user="visitor") == 0
    bound = insert("%s") + SKIP
    assert [twins.table.execute(bound, [ARCHIVED], prepare=True).rowcount for _ in "ab"] == [0, 0]
    assert "trigger" in str(twins.attempt("ALTER TABLE history ALTER itemid TYPE real"))
    twins.agree()
    assert site.admin("TABLE archiver.key_locks") == []
    site.run("verify")


def test_a_row_is_skipped_only_if_its_own_statement_says_so(site, twins):
    plain = insert(ARCHIVED)
    for connection in (twins.table, twins.twin):
        connection.execute(f"""
            CREATE TABLE other (n int UNIQUE);
            CREATE FUNCTION in_plpgsql() RETURNS int LANGUAGE plpgsql AS $$ BEGIN {plain}; RETURN 1; END $$;
            CREATE FUNCTION in_sql() RETURNS int LANGUAGE sql AS $$ {plain} RETURNING 1 $$""")
    other = "INSERT INTO other VALUES ({})" + SKIP
    for statement in (
        f"{plain} --{SKIP}",
        f"{plain} /*{SKIP} */",
        f"{plain} /* /* */{SKIP} */",
        f"{plain} /* /*/ */{SKIP} */",
        f"{plain} RETURNING '{SKIP}'",
        f'{plain} RETURNING 1 AS "{SKIP}"',
        f"{plain} RETURNING $${SKIP}$$",
        f"{plain} RETURNING $a1${SKIP}$a1$",
        f"{plain} RETURNING E'\\'{SKIP} \\''",
        f"{other.format(1)}; {plain}",
        f"{plain}; {other.format(1)}",
        f"WITH o AS ({other.format(1)}) {plain}",
        f"WITH o AS ({other.format(1)}) UPDATE history SET clock = {JANUARY} WHERE id = 61",
        other.format("in_plpgsql()"),
        other.format("in_sql()"),
        f"DO $$ BEGIN {other.format('in_plpgsql()')}; END $$",
        f"DO $$ BEGIN EXECUTE '{other.format(1)}; {plain}'; END $$",
        f"DO $$ BEGIN {insert(ARCHIVED)}{SKIP}; {plain}; END $$",
    ):
        assert isinstance(twins.both(statement), errors.UniqueViolation), statement
    for statement in (
        f"/* app */ {plain.lower()} on -- isn't it\n conflict\ndo nothing; -- done",
        f"{plain}{SKIP} RETURNING 'it''s; \"', E'\\\\', 1 AS \"update'\"",
    ):
        assert twins.both(statement) in (0, [])
    for in_doubt in (f"SELECT 1; {plain}{SKIP}", f"{plain}{SKIP} RETURNING $$a$$"):
        assert "by itself" in twins.attempt(in_doubt).diag.message_hint
    twins.agree()


def test_triggers_and_rollups_see_no_row_that_the_twin_lacks(site, twins):
    site.configure(rollups=["1 day"], order_by=["itemid", "clock"])
    site.night(day("2018-02-03"))
    twins.both("""
        CREATE SEQUENCE seen;
        CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('seen'); RETURN new; END $$;
        CREATE TRIGGER a AFTER INSERT OR DELETE ON history FOR EACH ROW EXECUTE FUNCTION see()""")
    twins.both(insert(1, ARCHIVED) + SKIP)
    twins.both(insert(2, ARCHIVED))
    assert twins.both("SELECT nextval('seen')") == [(2,)]
    site.night(day("2018-02-04"))
    rollups.agree(site, "1d")

    twins.both("""
        CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.itemid := new.itemid + 1; RETURN new; END $$;
        CREATE TRIGGER shift BEFORE INSERT ON history FOR EACH ROW EXECUTE FUNCTION shift()""")
    assert twins.both(insert(ARCHIVED) + SKIP) == 1
    assert isinstance(twins.both(insert(ARCHIVED - 1)), errors.UniqueViolation)
    assert isinstance(twins.attempt(insert(ARCHIVED - 1) + SKIP), errors.UniqueViolation)
    site.run("compact", "2018-01")
    assert (kind(site), twins.both(insert(ARCHIVED - 1, id_=900) + SKIP)) == ("f", 0)
    twins.agree()


@pytest.mark.parametrize(
    ("layout", "setup"),
    [
        ("columnar", ""),
        ("rows", "ALTER TABLE history ADD UNIQUE NULLS NOT DISTINCT (note, clock)"),
        ("rows", "ALTER TABLE history ADD UNIQUE (s, clock)"),
        ("rows", "ALTER TABLE history ADD UNIQUE (ns, clock) DEFERRABLE"),
        ("rows", "CREATE UNIQUE INDEX ON history (ns, clock) WHERE ns > 0"),
        ("rows", "CREATE UNIQUE INDEX ON history (abs(ns), clock)"),
        ("rows", "ALTER TABLE history ADD twice int GENERATED ALWAYS AS (ns * 2) STORED"),
        ("rows", "ALTER TABLE history ENABLE ROW LEVEL SECURITY"),
    ],
)
def test_other_shapes_keep_the_plain_foreign_table(site, layout, setup):
    site.configure(order_by=["clock"])  # by which the columnar layout can enforce both keys
    twins = Twins(site, layout, f"{KEYED}; {setup}")
    assert kind(site) == "f"
    assert isinstance(twins.both(insert(ARCHIVED)), errors.UniqueViolation)


def test_two_keys_of_which_one_can_be_null(site):
    twins = Twins(site, "rows", KEYED + "; ALTER TABLE history ADD UNIQUE (note, clock)")
    assert kind(site) == "p"
    noted = "INSERT INTO history VALUES ({}, {}, 0, 0, {})"
    assert twins.both(noted.format(1, JANUARY, "'archived'") + SKIP) == 0
    assert twins.both(noted.format(1, JANUARY + 3600, "NULL")) == 1
    assert twins.both(noted.format(1, JANUARY, "NULL")) == 1
    refused = twins.both("UPDATE history SET note = 'archived' WHERE itemid = 1")
    assert "note" in refused.diag.constraint_name
    require_enforced(twins)
    twins.both("ALTER TABLE history DROP note CASCADE")
    require_enforced(twins)


@pytest.mark.parametrize("ends", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("ids", [(31, 900), (900, 31)])
def test_the_second_writer_of_a_key_waits_for_the_first(site, twins, ids, ends):
    first, second = site.connect(), site.connect()
    first.execute(f"BEGIN; {insert(1, id_=ids[0])}")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(second.execute, insert(1, id_=ids[1]) + SKIP)
        eventually(lambda: site.value(f"SELECT pg_blocking_pids({second.info.backend_pid})"))
        first.execute(ends)
        expected = errors.SerializationFailure if ends == "COMMIT" else type(None)
        assert isinstance(waiting.exception(), expected)
    assert second.execute(insert(1, id_=ids[1]) + SKIP).rowcount == 0
    assert site.sql("SELECT id FROM history WHERE itemid = 1") == [(ids[ends != "COMMIT"],)]


def test_old_snapshots_neither_duplicate_a_key_nor_skip_a_free_one(site, twins):
    def fails(error, begin, meanwhile, statement):
        stale = site.connect()
        stale.execute(begin)
        meanwhile()
        with pytest.raises(error):
            stale.execute(statement)
        stale.execute("ROLLBACK")

    read, retry = "BEGIN; SELECT count(*) FROM history", errors.SerializationFailure
    repeatable = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
    fails(retry, read, lambda: site.sql(insert(1, id_=31)), insert(1))
    fails(retry, read, lambda: site.sql("UPDATE history SET itemid = 2 WHERE id = 31"), insert(2))
    fails(retry, read, lambda: site.sql("DELETE FROM history WHERE id = 31"), insert(2) + SKIP)
    fails(errors.UniqueViolation, repeatable, lambda: site.sql(insert(3, id_=31)), insert(3))
    fails(errors.FeatureNotSupported, repeatable, lambda: site.sql(insert(4)), insert(4, id_=32))
    fails(retry, repeatable, lambda: site.run("compact", "2018-01"), insert(ARCHIVED))
    assert site.sql(DUPLICATES) == []

    twins.table.execute("BEGIN")
    assert twins.table.execute(insert(ARCHIVED) + SKIP).rowcount == 0
    assert site.sql("UPDATE history SET ns = 1 WHERE id = 1") == 1  # a skip holds no lock


@pytest.mark.parametrize("seed", range(2))
def test_racing_writers_leave_no_duplicate(site, twins, seed):
    """Each round, all of them go for one new key. Those who are told so must have the only row."""
    writers = [site.connect() for _ in range(4)]
    rng, outcomes = random.Random(seed), Counter()

    def write(connection, begin, statement):
        try:
            connection.execute(begin)
            written = connection.execute(statement).rowcount
            connection.execute("COMMIT")
        except psycopg.Error as error:
            connection.execute("ROLLBACK")
            return error.sqlstate
        return written

    def begin():
        level = rng.choice(["READ COMMITTED"] * 3 + ["REPEATABLE READ"])
        return f"BEGIN ISOLATION LEVEL {level};" + rng.choice(["", "SELECT count(*) FROM history"])

    def statement(n, key):
        old, new = 31 + n, 1000 + key * 10 + n
        update = f"UPDATE history SET itemid = {key} WHERE id = "
        inserts = [insert(key, id_=id_) + skip for id_ in (old, new) for skip in ("", SKIP)]
        return rng.choice([*inserts, f"{update} {40 + n}", f"{update} {900 + n}"])

    for n in range(len(writers)):
        site.sql(f"{insert(-1 - n, id_=40 + n)}; {insert(-11 - n, id_=900 + n)}")
    with ThreadPoolExecutor(len(writers)) as pool:
        for key in range(1, 101):
            statements = [statement(n, key) for n in range(len(writers))]
            found = list(pool.map(write, writers, [begin() for _ in writers], statements))
            rows = twins.table.execute(f"SELECT id FROM history WHERE itemid = {key}").fetchall()
            assert len(rows) == found.count(1) <= 1, (statements, found)
            assert rows or not {0, "23505"} & set(found), (statements, found)
            outcomes.update([*found, *("late" if id_ > 60 else "archived" for (id_,) in rows)])
            twins.table.execute("DELETE FROM history WHERE id BETWEEN 31 AND 39")
    assert outcomes.keys() == {0, 1, "23505", "40001", "0A000", "late", "archived"}


@pytest.mark.parametrize("command", ["compact", "restore"])
@pytest.mark.parametrize("phase", ["copy", "index", "catch-up"])
def test_keys_that_change_parts_while_they_are_relocated(site, network, command, phase):
    twins = Twins(site, "rows", KEYED)
    twins.both(f"{insert(1)}; {insert(2, id_=31)}")

    def exchange():
        twins.both(f"DELETE FROM history WHERE itemid < 3; {insert(1, id_=32)}; {insert(2)}")
        twins.both(insert(ARCHIVED, 3) + SKIP)

    network.at(*PHASES[phase], do=exchange)
    said = site.run(command, "2018-01").text
    if command == "restore" and phase != "copy":  # both logs go to one unique index
        assert "starting over" in said
    require_enforced(twins)
    assert twins.both(insert(1, 2, 3) + SKIP) == 0
    site.run("verify")
    assert site.leftovers() == []


def test_there_and_back_under_an_application(site):
    site.history()
    site.sql(f"{WITH_ID}, ADD UNIQUE (itemid, clock, ns)")
    site.init("--move-keys")
    before = site.dump("--table=history*")
    with Application(site, unique=True).running():
        for command, expected in (("move", "p"), ("compact", "p"), ("restore", "r")):
            site.run(command, "2018-01")
            assert kind(site) == expected
    assert site.dump("--table=history*") == before


def test_the_key_holds_through_an_outage_the_trash_and_back(site, twins):
    site.run("offline")
    assert "nothing had arrived" in site.run("online").out
    assert kind(site) == "p"
    require_enforced(twins)

    twins.both(insert(1))
    site.run("offline")
    site.sql(insert(ARCHIVED, id_=900))
    twins.both(insert(2))
    assert "skipped 1 row" in site.run("online").out
    require_enforced(twins)
    site.run("compact", "2018-01")
    assert len(late_ids(site)) == 2
    require_enforced(twins)

    site.run("erase", "--table", "history", "--where", "itemid < 3")
    twins.twin.execute("DELETE FROM history WHERE itemid < 3")
    for late, expected in (("SELECT 1", "p"), (insert(1), "f")):
        twins.both(late)
        site.configure(drop_after="1 day")
        site.night(day("2018-02-03"))
        site.run("undrop", "2018-01")
        assert kind(site) == expected
        require_enforced(twins)
        assert twins.both(insert(3, id_=31) + SKIP) == (expected == "p")
        site.run("compact", "2018-01")
    site.run(
        "uninstall", "--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()
    )
    require_enforced(twins)
    assert site.sql("SELECT tgname FROM pg_trigger WHERE tgname ~ '^archiver'") == []


def test_a_foreign_key_cascades_into_the_key(site):
    devices.create(site)
    for table in ("history", "twin.history"):
        site.sql(f"ALTER TABLE {table} ADD id serial, ADD UNIQUE (id, clock)")
    site.init("--move-keys")
    site.run("move", "2018-01")
    assert kind(site) == "p"
    devices.on_both(site, f"INSERT INTO history VALUES (9, {JANUARY + 1})")
    devices.on_both(site, "UPDATE items SET id = 90 WHERE id = 9")
    devices.on_both(site, f"INSERT INTO history VALUES (90, {JANUARY})", "23505")
    devices.on_both(site, f"INSERT INTO history VALUES (9, {JANUARY})", "23503")
    devices.on_both(site, "DELETE FROM items WHERE id = 90; INSERT INTO items VALUES (90)")
    devices.on_both(site, f"INSERT INTO history VALUES (90, {JANUARY})")


def test_a_dump_is_restored_without_the_archive(site, twins):
    twins.both(insert(1))
    link_to(site, port=1)
    with pytest.raises(psycopg.OperationalError):
        site.sql(insert(2))
    assert site.sql("UPDATE history SET itemid = itemid, ns = 5 WHERE id = 121") == 1

    copy, dump = f"{site.database}_copy", site.primary.data / "dump"
    site.primary.run("pg_dump", "-Fc", "-f", dump, site.primary.dsn(site.database))
    site.stack.callback(dump.unlink)
    create_database(site.primary, copy)
    site.stack.callback(drop_database, site.primary, copy)
    site.primary.run("pg_restore", "--exit-on-error", "-d", site.primary.dsn(copy), dump)
    with site.primary.connect(copy) as restored:
        assert restored.execute("SELECT ns FROM history WHERE id = 121").fetchall() == [(5,)]
        [(server,)] = restored.execute("SELECT srvname FROM pg_foreign_server")
        restored.execute(f"ALTER SERVER {server} OPTIONS (SET port '{site.archive.port}')")
        with pytest.raises(errors.UniqueViolation):
            restored.execute(f"SET session_replication_role = replica; {insert(ARCHIVED)}")
