"""Converting a plain table."""

from unittest.mock import ANY

import psycopg
import pytest

from archiver.sandbox import history
from tests.support.application import Application
from tests.support.site import JANUARY, MARCH

CONVERT = ("partition", "history", "--key", "clock")


@pytest.fixture
def plain(site, network):
    site.sql(f"CREATE TABLE history ({history.COLUMNS})")
    for month in ("2018-01", "2018-02"):
        history.fill(site.connect(), month, 10, 1800)
    site.init()
    return site


@pytest.mark.parametrize("key", [False, True])
def test_under_writers(plain, key):
    if key:
        plain.sql("ALTER TABLE history ADD PRIMARY KEY (itemid, clock, ns)")
    application = Application(plain, unique=key)
    with application.running():
        assert "history_unpartitioned" in plain.run(*CONVERT, "--rate-limit", "1 MB/s").out
    assert application.longest_lock_wait < 0.25
    assert list(plain.tiers())[:2] == ["2018-01", "2018-02"]
    assert [period[:9] for period in plain.tiers()][-4:] == [ANY, *["catch-all"] * 3]
    assert "partitioned already" in plain.run(*CONVERT).out
    assert plain.leftovers() == []


def test_it_resumes_with_rows_that_have_moved_between_ranges(plain, network):
    plain.sql("ALTER TABLE history ADD PRIMARY KEY (itemid, clock, ns)")
    network.at(*[b'SET "next_block"'] * 2, do=network.cut)
    plain.run(*CONVERT, "--rate-limit", "1 MB/s", code=1)
    plain.sql("DELETE FROM history WHERE itemid = 10003")
    plain.sql("VACUUM history")
    plain.sql("UPDATE history SET value = -1 WHERE itemid = 10001")
    plain.sql(f"UPDATE history SET clock = {MARCH} WHERE clock = {JANUARY}")
    before = plain.rows()
    assert "resuming at page 61" in plain.run(*CONVERT).err
    assert plain.rows() == before == plain.rows("history_unpartitioned")


def test_a_migration_restarts_it_and_abort_removes_it(plain, network):
    schema = plain.dump()
    network.at(b"DISCARD TEMP", do=network.cut)
    plain.run(*CONVERT, code=1)
    assert "is unfinished" in plain.run("check", code=2).out
    plain.run("partition", "history", "--abort")
    assert plain.dump() == schema
    network.at(b"DISCARD TEMP", do=lambda: plain.sql("ALTER TABLE history ADD n int DEFAULT 1"))
    assert "starting over" in plain.run(*CONVERT).err
    assert plain.rows() == plain.rows("history_unpartitioned")


def test_a_null_time_is_refused_unless_one_comes_in_time(plain, network):
    plain.sql("ALTER TABLE history ALTER clock DROP NOT NULL")
    assert "will refuse a row whose clock is NULL" in plain.run(*CONVERT, "--dry-run").err
    network.at(b"history_past", do=lambda: plain.sql("INSERT INTO history VALUES (1, NULL, 0, 0)"))
    assert "keeps a default partition" in plain.run(*CONVERT).err
    assert plain.rows() == plain.rows("history_unpartitioned")
    replace = ("partition", "history", "--replace-default")
    assert "clock is NULL, or fits no range, in 1 of" in plain.run(*replace, code=1).err
    plain.sql("DELETE FROM history WHERE clock IS NULL")
    assert "will refuse a row whose clock is NULL" in plain.run(*replace).err
    with pytest.raises(psycopg.errors.CheckViolation):
        plain.sql("INSERT INTO history VALUES (1, NULL, 0, 0)")


def test_what_the_table_has_carries_over(site):
    site.sql("""
        CREATE TABLE events (id bigint GENERATED ALWAYS AS IDENTITY (INCREMENT 5), n serial,
            at timestamptz DEFAULT now(), kind text NOT NULL DEFAULT 'a' CHECK (kind <> ''),
            loud text GENERATED ALWAYS AS (upper(kind)) STORED, CONSTRAINT once UNIQUE (id, at))
            WITH (fillfactor = 80);
        CREATE INDEX by_kind ON events (kind) WHERE n > 0;
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.kind := NEW.kind || ''!''; RETURN NEW; END';
        CREATE TRIGGER shout BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION f();
        INSERT INTO events (at) VALUES ('2018-01-01'), ('2018-01-08'), (NULL), ('infinity'), ('2999-01-01');
        ALTER TABLE events ADD CONSTRAINT recent CHECK (at > '2020-01-01') NOT VALID, ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON events TO visitor USING (n = 1); GRANT SELECT ON events TO visitor;
        COMMENT ON TABLE events IS 'all'; COMMENT ON COLUMN events.at IS 'when'""")
    site.only("events")
    site.init()
    before = site.rows("events")
    result = site.run("partition", "events", "--key", "at", "--interval", "week")
    assert "keeps a default partition, because at is NULL" in result.err
    site.sql("DROP TABLE events_unpartitioned")
    assert site.rows("events") == before
    assert list(site.tiers())[:2] == ["2018-01-01..2018-01-07", "2018-01-08..2018-01-14"]
    assert site.value("SELECT count(*) FROM events_default") == 3
    assert site.sql("INSERT INTO events DEFAULT VALUES RETURNING id, n, loud") == [(26, 6, "A!")]
    assert site.sql("SELECT n FROM events", user="visitor") == [(1,)]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.sql("TABLE events_default", user="visitor")
    with pytest.raises(psycopg.errors.CheckViolation):
        site.sql("INSERT INTO events (at) VALUES ('2018-01-01')")
    assert site.sql("SELECT indexname FROM pg_indexes WHERE tablename = 'events' ORDER BY 1") == [
        ("by_kind",),
        ("once",),
    ]
    assert site.sql(
        "SELECT obj_description('events'::regclass), col_description('events'::regclass, 3)"
    ) == [("all", "when")]
    assert site.value("SELECT reloptions FROM pg_class WHERE relname = 'events_y2018w01'") == [
        "fillfactor=80"
    ]


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ("CREATE MATERIALIZED VIEW v AS TABLE history", "view public.v"),
        ("CREATE PUBLICATION p FOR TABLE history", "publication p"),
        ("ALTER TABLE history ADD id serial UNIQUE", "keys that include clock"),
        (
            "ALTER TABLE history ADD UNIQUE (itemid, clock); CREATE TABLE a (i bigint, c int,"
            " CONSTRAINT fk FOREIGN KEY (i, c) REFERENCES history (itemid, clock))",
            "constraint fk",
        ),
        ("CREATE TABLE child () INHERITS (history)", "inheritance"),
        ("UPDATE history SET clock = clock / 86400", "epoch"),
    ],
)
def test_refusals(plain, change, saying):
    plain.sql(change)
    before = plain.dump()
    assert saying in plain.run(*CONVERT, code=2 if saying == "epoch" else 1).err
    assert plain.dump() == before


def test_going_back_to_the_old_table_and_converting_again(plain):
    plain.sql("CREATE INDEX ON history (itemid, clock)")
    before = plain.rows()
    plain.run(*CONVERT)
    plain.sql("DROP TABLE history; ALTER TABLE history_unpartitioned RENAME TO history")
    plain.run(*CONVERT, "--interval", "day")
    assert plain.rows() == before
