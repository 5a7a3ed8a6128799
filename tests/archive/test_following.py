"""Migrations of the parent give what they give on a twin, or fail and change nothing."""

import psycopg
import pytest
from psycopg import errors

from tests.support.application import Application
from tests.support.site import FEBRUARY, IN_JANUARY, JANUARY
from tests.support.twin import READ, Twins

ALTER = "ALTER TABLE history "
LATE = f"INSERT INTO history (itemid, clock, ns{{}}) VALUES (1, {JANUARY}, 1{{}})"


def late(**values):
    columns, texts = ("".join(f", {part}" for part in parts) for parts in (values, values.values()))
    return LATE.format(columns, texts)


def assert_sound(twins, stored=None):
    """Nothing is left for `sync`, the proof holds, and the rows come home as they are."""
    site = twins.site
    twins.agree()
    assert "match their parents" in site.run("sync").out
    site.run("verify")
    assert stored in (None, site.stored())
    site.run("restore", "2018-01")
    twins.agree()
    assert site.leftovers() == []


def test_what_needs_no_rewrite_takes_effect_at_once(site, layout):
    twins, stored = Twins(site, layout), site.stored()
    for statement in (
        ALTER + "ADD ok bool DEFAULT true;" + ALTER + "ALTER ok DROP DEFAULT",
        ALTER + "ADD bare text, ALTER bare SET DEFAULT 'later'",
        ALTER + """ADD tags text[] NOT NULL DEFAULT '{a,"b c"}', ADD s2 state DEFAULT 'off'""",
        ALTER + "RENAME value TO old;" + ALTER + "ADD value float8",
        "UPDATE history SET value = old * 1000, ok = false WHERE itemid = 10001",
        ALTER + "DROP price, ADD price int",
        ALTER + "DROP old, ALTER itemid DROP NOT NULL",
        f"INSERT INTO history (clock, ns) VALUES ({JANUARY}, 5)",
        "UPDATE history SET ns = 6 WHERE itemid IS NULL",
        ALTER + "ALTER note TYPE varchar(12), ADD cost numeric(4, 1) DEFAULT 1.5",
        ALTER + "ALTER cost TYPE numeric(9, 1)",
        late(note="'twelve chars'", cost=12345678.9),
        ALTER + "ALTER note TYPE text",
        "UPDATE history SET note = note || ' and a good deal more' WHERE itemid = 10002",
        "ALTER TYPE state ADD VALUE 'idle' BEFORE 'off'",
        late(s="'idle'", s2="'idle'"),
        "ALTER TYPE state RENAME TO mode",
        "ALTER TYPE mode ADD VALUE 'gone'",
        late(s="'gone'"),
        "DELETE FROM history WHERE NOT ok AND ns < 20",
    ):
        assert not isinstance(twins.both(statement), psycopg.Error), statement
        twins.agree()
    assert isinstance(twins.both(late(tags="NULL")), errors.NotNullViolation)
    assert stored == site.stored()
    site.run("verify")
    site.run("compact", "2018-01")
    assert_sound(twins)


def test_a_migration_rolls_back_with_its_transaction(site, layout):
    twins = Twins(site, layout)
    columns = f"SELECT count(*) FROM pg_attribute WHERE attrelid = '{site.stored()}'::regclass"
    before = site.on_archive(columns)
    with twins.table.transaction(force_rollback=True):
        twins.table.execute(ALTER + "ADD n int DEFAULT 1, DROP ns; UPDATE history SET n = n + 1")
        assert twins.table.execute("SELECT sum(n) FROM history").fetchone() == (240,)
    assert site.on_archive(columns) == before
    twins.both(ALTER + "ADD n text DEFAULT 'again'")
    assert_sound(twins, site.stored())


def test_constraints_are_validated_and_enforced(site, layout):
    twins = Twins(site, layout)
    for statement, error in (
        (ALTER + "ADD CONSTRAINT c CHECK (value >= 0)", errors.CheckViolation),
        (ALTER + "ALTER note SET NOT NULL", errors.NotNullViolation),
        (ALTER + "ALTER note TYPE varchar(3)", errors.StringDataRightTruncation),
        (ALTER + "ADD CONSTRAINT c CHECK (value >= 0) NOT VALID", None),
        (late(value=-5), errors.CheckViolation),
        (ALTER + "VALIDATE CONSTRAINT c", errors.CheckViolation),
        ("DELETE FROM history WHERE value < 0", None),
        (ALTER + "VALIDATE CONSTRAINT c", None),
        (
            ALTER
            + "DROP CONSTRAINT c, ADD CONSTRAINT c CHECK (value < 100 AND s IN ('on', 'off'))",
            None,
        ),
        (late(value=-5, price=1), None),
        (ALTER + "RENAME value TO reading", None),
        (f"UPDATE history SET reading = 100 WHERE {IN_JANUARY}", errors.CheckViolation),
        (ALTER + "ALTER price SET NOT NULL", None),
        (late(reading=1), errors.NotNullViolation),
        (ALTER + "DROP CONSTRAINT c, ALTER price DROP NOT NULL", None),
        (late(reading=100), None),
        ("ALTER TABLE history_y2018m01 ADD CHECK (ns < 59)", errors.CheckViolation),
    ):
        outcome = twins.both(statement)
        assert isinstance(outcome, error or int), (statement, outcome)
    assert_sound(twins, site.stored())


def test_what_needs_a_rewrite_is_right_or_fails_until_sync(site, layout):
    twins = Twins(site, layout, "ALTER TABLE history ADD at timestamp DEFAULT '2018-06-01 12:00'")
    twins.both(ALTER + "ALTER ns TYPE bigint")
    twins.agree()
    assert twins.attempt(late(value=1)) is None
    for statement in (
        ALTER + "ALTER value TYPE numeric(12, 1)",
        ALTER + "ALTER value TYPE float8",
        "ALTER TYPE state RENAME VALUE 'on' TO 'running'",
        "ALTER TYPE state ADD VALUE 'on'",
        ALTER + "ADD twice bigint GENERATED ALWAYS AS (ns * 2) STORED",
        "SET TimeZone = 'Asia/Tokyo';" + ALTER + "ALTER at TYPE timestamptz",
    ):
        assert twins.attempt(statement) is None
    for column in ("value", "s", "twice", "at"):
        assert "archiver sync" in str(twins.attempt(f"SELECT {column} FROM history"))
    assert twins.attempt("SELECT sum(ns), count(note) FROM history") is None
    assert "schema drift" in site.run("check", code=2).out
    site.run("sync")
    twins.both(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 1e12, NULL, NULL, 'on')")
    assert_sound(twins)


def test_what_cannot_be_known_is_refused(site):
    twins = Twins(site, "rows")
    for change in ("ADD id uuid DEFAULT gen_random_uuid()", "ADD id serial"):
        assert "fill it with UPDATE" in twins.attempt(ALTER + change).diag.message_hint
    assert twins.attempt(ALTER + "ADD r float8 DEFAULT random(), ALTER r SET DEFAULT 0") is not None
    twins.both("CREATE FUNCTION ok(int) RETURNS bool IMMUTABLE RETURN true")
    assert "on the archive too" in twins.attempt(ALTER + "ADD CHECK (ok(ns))").diag.message_hint
    site.run("move", "2018-02")  # no local row is left to show a new column's value
    twins.both(ALTER + "ADD a int DEFAULT -1, ADD b text, ADD c timestamptz DEFAULT '2020-01-01Z'")
    assert twins.attempt(ALTER + "ADD d int, ALTER d SET DEFAULT 1") is not None
    assert twins.attempt(ALTER + "ADD d int DEFAULT 1, ALTER d SET DEFAULT NULL") is not None
    twins.agree()


def test_the_settings_of_the_migrating_session_change_nothing(site):
    twins = Twins(site, "rows", ALTER + "ADD at timestamp DEFAULT '2018-07-01 12:00'")
    twins.both("SET standard_conforming_strings = off; SET bytea_output = escape")
    assert isinstance(twins.both(ALTER + r"ADD CHECK (note !~ E'\\w{8}')"), errors.CheckViolation)
    assert "cannot be known" in str(twins.attempt(ALTER + "ADD r float8 DEFAULT random()"))
    twins.both(ALTER + "ADD b bytea CHECK (b <> 'a')")
    assert "match their parents" in site.run("sync").out

    twins.both("SET extra_float_digits = 0; SET TimeZone = 'CET'")
    assert "cannot be known" in str(twins.attempt(ALTER + "ALTER value TYPE text"))
    twins.both(ALTER + "ALTER at TYPE timestamptz")
    site.run("sync")
    twins.agree()


def test_restore_before_sync_needs_nothing_new_on_the_archive(site, layout):
    twins = Twins(site, layout)
    twins.both("""CREATE TYPE pair AS (a int, b state); CREATE DOMAIN small AS int CHECK (VALUE < 9);
        CREATE FUNCTION half(int) RETURNS int IMMUTABLE RETURN $1 / 2; CREATE TYPE other AS ENUM ('x')""")
    twins.both(ALTER + "ADD p pair DEFAULT '(1,on)', ADD o other[] DEFAULT '{x}'")
    twins.both(ALTER + "ADD d small DEFAULT 3")
    twins.agree()
    twins.both(ALTER + "ADD h int GENERATED ALWAYS AS (half(ns)) STORED")
    site.run("restore", "2018-01")
    twins.agree()


def test_with_the_archive_down(site, layout):
    twins = Twins(site, layout)
    site.archive.stop()
    try:
        twins.both(ALTER + "ADD ok bool NOT NULL DEFAULT true;" + ALTER + "ALTER ok DROP DEFAULT")
        twins.both(ALTER + "RENAME value TO old;" + ALTER + "ADD value float8")
        twins.both(ALTER + "ALTER ns TYPE bigint, ADD CHECK (ns < 100) NOT VALID")
        assert "out of reach" in str(twins.attempt(ALTER + "ADD CHECK (old < 100)"))
    finally:
        site.archive.start()
    assert twins.attempt(READ) is not None
    assert twins.attempt("UPDATE history SET ns = 100 WHERE old < 0") is not None
    site.run("run")
    assert isinstance(
        twins.both("UPDATE history SET ns = 100 WHERE old < 0"), errors.CheckViolation
    )
    assert_sound(twins)


def test_offline_and_trashed_months_catch_up(site):
    twins = Twins(site, "columnar")
    site.run("offline")
    twins.both(ALTER + "RENAME value TO old;" + ALTER + "ADD value int DEFAULT 1")
    assert "out of reach" in str(twins.attempt(ALTER + "ALTER note SET NOT NULL"))
    site.run("online")
    twins.agree()
    site.run("offline")
    twins.both(ALTER + "DROP value, ADD value int DEFAULT 2;" + late(old=1))
    site.run("online")
    assert_sound(twins)


def test_without_the_event_trigger(site, layout):
    twins, stored = Twins(site, layout), site.stored()
    twins.without_event_trigger()
    assert "init --primary-admin" in site.run("check", code=2).out
    twins.both(ALTER + "RENAME value TO old;" + ALTER + "ADD value float8")
    twins.both(ALTER + "DROP price, ADD price numeric(6, 2) DEFAULT 7")
    for statement in (
        "UPDATE history SET value = old * 1000",
        "SELECT price FROM history",
        late(old=1),
    ):
        assert isinstance(twins.attempt(statement), errors.UndefinedColumn)
    assert "archiver sync" in site.run("verify", code=1).err
    assert "with no rewrite" in site.run("sync").out
    twins.agree()
    assert stored == site.stored()

    # The rewrite of the local month destroys the only record of the default.
    twins.both(ALTER + "ADD ok bool DEFAULT true;" + ALTER + "ALTER ok DROP DEFAULT")
    twins.both(ALTER + "ALTER ns TYPE bigint")
    for command in (["sync", "--dry-run"], ["sync"], ["restore", "2018-01"]):
        assert "--fill" in site.run(*command, code=1).err
    assert "would sync" in site.run("sync", "--fill", "ok", "no", "--dry-run").out
    site.run("sync", "--fill", "ok", "yes")
    twins.agree()

    site.sql(ALTER + "ADD CONSTRAINT c CHECK (old >= 0)")
    for _ in ("before sync", "after it has failed"):
        for statement in ("SELECT count(*) FROM history WHERE old < 0", late(old=-1)):
            assert isinstance(twins.attempt(statement), errors.ObjectNotInPrerequisiteState)
        assert "violated by some row" in site.run("sync", code=1).err
    site.sql(ALTER + "DROP CONSTRAINT c")
    twins.both(ALTER + "ALTER old TYPE numeric(9, 1)")
    assert twins.attempt("SELECT count(*) FROM history WHERE old = 0.1") is not None
    site.run("sync")
    twins.both(ALTER + "ALTER ok TYPE text")  # stored as t, which a cast makes true
    for statement in ("SELECT ok FROM history", "SELECT ok FROM history_y2018m01"):
        assert isinstance(twins.attempt(statement), errors.ObjectNotInPrerequisiteState)
    site.run("sync")
    site.init()
    twins.both(ALTER + "ADD again int")
    assert_sound(twins)


def test_verify_keeps_its_strength(site, layout):
    twins = Twins(site, layout)
    twins.both(ALTER + "ADD n int DEFAULT 5, DROP price;" + ALTER + "RENAME ns TO nanos")
    twins.both("UPDATE history SET n = 6 WHERE nanos < 9")
    site.run("verify")
    for column, where in (("n", "value < -0.8"), ("n", "value > 7"), ("nanos", "value > 7")):
        site.on_stored(f"UPDATE {{}} SET {column} = {column} + 1 WHERE {where}")
        assert "other values" in site.run("verify", code=1).err
        site.on_stored(f"UPDATE {{}} SET {column} = {column} - 1 WHERE {where}")
    site.run("verify")


def test_names_and_defaults_stay_text(site, layout):
    twins = Twins(site, layout)
    odd = """x"; DROP TABLE contents; -- %s %1$I $$ $f$ {} <archiver new> '"""
    name, text = psycopg.sql.Identifier(odd).as_string(), psycopg.sql.quote(odd + "\\")
    for statement in (
        ALTER
        + f"ADD {name} text DEFAULT {text}, ADD CONSTRAINT {name} CHECK ({name} <> {text} || 'x')",
        ALTER + "RENAME ns TO new;" + ALTER + "ADD CHECK (new >= 0)",
        f"ALTER TYPE state ADD VALUE {text}",
        f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0, NULL, NULL, {text})",
        f"UPDATE history SET {name} = {name} || 'y' WHERE new = 1",
    ):
        assert isinstance(twins.both(statement), int), statement
    assert isinstance(
        twins.both(f"UPDATE history SET {name} = {name} || 'x'"), errors.CheckViolation
    )
    assert_sound(twins)


def test_a_role_reaches_only_its_own_tables(site):
    twins = Twins(site, "rows")
    site.admin("GRANT CREATE ON SCHEMA public TO visitor")
    visitor = site.connect("visitor")
    visitor.execute(f"""CREATE TABLE own (clock int) PARTITION BY RANGE (clock); CREATE INDEX ON own (clock);
        CREATE TABLE own_1 PARTITION OF own FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY})""")
    site.configure("own")
    site.init()
    site.stack.callback(site.admin, "REVOKE visitor FROM tool")  # roles outlive the database
    site.run("move", "2018-01", "--table", "own")
    visitor.execute("ALTER TABLE own ADD n int")
    theirs = site.stored().split(".")[1]
    for statement in (
        ALTER + "ADD n int",
        "SELECT archiver.follow_migration()",
        "ALTER FOREIGN TABLE own_1 OPTIONS (SET table_name 'requests')",
        f"SET archiver.following = on; ALTER FOREIGN TABLE own_1 OPTIONS (SET table_name '{theirs}')",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            visitor.execute(statement)
    with pytest.raises(errors.FeatureNotSupported):
        visitor.execute("ALTER TABLE own ADD CHECK (query_to_xml('', true, true, '') IS NULL)")
    site.admin("ALTER TABLE own OWNER TO postgres")  # of which our role is no member
    unpinned = """SELECT proname FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^archiver'
                  AND prosecdef AND NOT coalesce(proconfig::text, '') ~ 'search_path=[^"]*pg_temp"'"""
    assert site.admin(unpinned) == site.on_archive(unpinned) == []
    twins.agree()


def test_a_rewrite_under_writers(site, layout):
    site.archived(layout, key=True)
    application = Application(site, unique=True)
    site.sql(ALTER + "ALTER ns TYPE bigint")
    with application.running():
        assert "proven identical" in site.run("sync").out
    site.sql(ALTER + "RENAME ns TO nanos;" + ALTER + "ADD n int DEFAULT 1")
    site.run("restore", "2018-01")
    assert site.sql("SELECT DISTINCT n FROM history") == [(1,)]
    key = site.value("SELECT pg_get_indexdef('history_y2018m01_pkey'::regclass)")
    assert "(itemid, clock, nanos)" in key


def test_a_renamed_key_column_survives_a_dump(site):
    twins = Twins(site, "rows", ALTER + "DROP value, ADD PRIMARY KEY (itemid, clock, ns)")
    twins.both(ALTER + "RENAME ns TO nanos")
    twins.table.close()
    twins.twin.close()
    dump, dsn = site.folder / "dump", site.primary.dsn(site.database)
    dump.write_text(site.primary.run("pg_dump", "--clean", "--create", "--if-exists", dsn))
    site.primary.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", dump, site.primary.dsn())
    site.init("--adopt")
    site.sql(ALTER + "RENAME itemid TO series")
    site.run("restore", "2018-01")
    with pytest.raises(errors.UniqueViolation):
        site.sql("INSERT INTO history SELECT * FROM history_y2018m01 LIMIT 1")


def test_the_archive_logs_no_values(site, layout):
    twins = Twins(site, layout)
    twins.both(late(value=1, note="'marker'") + "; DELETE FROM history WHERE note IS NOT NULL")
    server, database = site.archives["cold"]
    dump = server.run("pg_dump", "--data-only", server.dsn(database))
    assert "marker" not in dump
    assert "\tarchived\t" not in dump
    assert str(JANUARY + 7200) not in dump
    site.run("verify")


def test_the_features_of_newer_versions(clusters):
    site = clusters.site(18, 17)
    twins = Twins(site, "columnar", ALTER + "ADD g int GENERATED ALWAYS AS (ns * 2) STORED")
    for statement in (
        ALTER + "ADD v int GENERATED ALWAYS AS (ns + 1)",
        ALTER + "ADD CHECK (ns < 0) NOT ENFORCED, ADD CONSTRAINT n NOT NULL note NOT VALID",
        late(value=1, note="'x'"),
    ):
        assert isinstance(twins.both(statement), int), statement
        twins.agree()
    assert isinstance(twins.both(late(value=1)), errors.NotNullViolation)
    twins.both(ALTER + "ALTER g SET EXPRESSION AS (ns * 3)")
    assert "archiver sync" in str(twins.attempt(READ))
    for command in (["run"], ["move", "2018-02", "--layout", "rows"], ["offline"], ["online"]):
        site.run(*command)
    assert_sound(twins)
    site.sql("CREATE EXTENSION btree_gist;" + ALTER + "ADD during int4range")
    site.sql("ALTER TABLE history_y2018m01 ADD UNIQUE (ns, during WITHOUT OVERLAPS)")
    assert "copying" not in site.run("move", "2018-01", "--layout", "rows", code=1).err
