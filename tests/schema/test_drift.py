import pytest

from tests.support.application import Application
from tests.support.site import FEBRUARY, JANUARY, MARCH


@pytest.mark.parametrize(
    ("migration", "readable"),
    [
        ("ADD note text; ALTER TABLE {} ALTER note SET DEFAULT 'later'", False),
        ("ADD n int NOT NULL DEFAULT 5; ALTER TABLE {} ALTER n SET DEFAULT 6", False),
        (
            "ADD tags text[] DEFAULT '{{a,\"b c\"}}', ADD twice float8 GENERATED ALWAYS AS (value * 2) STORED",
            False,
        ),
        ("DROP ns", True),
        ("ADD CHECK (ns >= 0)", True),
        ("RENAME value TO reading", True),
        (
            "RENAME value TO x; ALTER TABLE {0} RENAME ns TO value; ALTER TABLE {0} RENAME x TO ns",
            True,
        ),
        ("RENAME ns TO nanos; ALTER TABLE {} ADD ns text DEFAULT 'new'", False),
        ("DROP ns; ALTER TABLE {} ADD ns int DEFAULT 3", False),
        ("ALTER ns TYPE bigint, ALTER value TYPE numeric(12, 2), ALTER ns DROP NOT NULL", False),
    ],
)
def test_the_archive_ends_up_as_a_local_table_would(site, layout, migration, readable):
    site.archived(layout)
    site.history(table="twin")
    for table in ("history", "twin"):
        site.sql(f"ALTER TABLE {table} " + migration.format(table))
    if readable:
        assert site.rows() == site.rows("twin")
    assert "archiver sync" in site.run("verify", code=1).err
    site.run("sync")
    assert "match their parents" in site.run("sync").out
    assert site.rows() == site.rows("twin")
    site.run("verify")
    site.run("restore", "2018-01")
    assert site.rows() == site.rows("twin")


def test_sync_under_writers_and_restore_without_it(site, layout):
    site.archived(layout, key=True)
    application = Application(site, unique=True)
    site.sql("ALTER TABLE history ALTER ns TYPE bigint")
    with application.running():
        assert "synced" in site.run("run").out
    site.sql("ALTER TABLE history RENAME ns TO nanos; ALTER TABLE history ADD n int DEFAULT 1")
    site.run("restore", "2018-01")
    assert site.sql("SELECT DISTINCT n FROM history") == [(1,)]
    assert "(itemid, clock, nanos)" in site.value(
        "SELECT pg_get_indexdef('history_y2018m01_pkey'::regclass)"
    )


def test_a_new_enum_label(site, layout):
    site.history()
    site.sql(
        "CREATE TYPE state AS ENUM ('on', 'off'); ALTER TABLE history ADD s state DEFAULT 'on'"
    )
    site.init()
    site.run("move", "2018-01", "--layout", layout)
    site.sql("ALTER TYPE state ADD VALUE 'idle' BEFORE 'off'")
    site.run("sync")
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0, 'idle')")
    assert site.on_archive("SELECT enum_range(NULL::state)::text") == [("{on,idle,off}",)]


def test_what_sync_cannot_do_loses_nothing(site):
    site.history()
    site.sql(
        "ALTER TABLE history ADD note text; UPDATE history SET note = 'long' WHERE clock <"
        f" {FEBRUARY}"
    )
    site.init()
    site.run("move", "2018-01")
    site.sql("ALTER TABLE history ALTER note TYPE varchar(2)")
    assert "too long" in site.run("sync", code=1).err
    site.sql("ALTER TABLE history ALTER note TYPE text, ADD id uuid DEFAULT gen_random_uuid()")
    assert "different value in every row" in site.run("sync", code=1).err
    site.sql("ALTER TABLE history ALTER id DROP DEFAULT")
    site.run("sync")
    assert site.sql(f"SELECT count(note), count(id) FROM history WHERE clock < {MARCH}") == [
        (2232, 2016)
    ]


def test_a_renamed_enum_label_is_not_taken_for_a_new_one(site):
    site.history()
    site.sql("CREATE TYPE state AS ENUM ('on'); ALTER TABLE history ADD s state DEFAULT 'on'")
    site.init()
    site.run("move", "2018-01")
    rename = "ALTER TYPE state RENAME VALUE 'on' TO 'running'"
    site.sql(rename)
    result = site.run("run", code=1)
    assert "rename it there too" in result.err
    assert "created" in result.out
    site.on_archive(rename)
    site.run("compact", "2018-01", "--accept-damage")
    assert site.sql("SELECT DISTINCT s FROM history") == [("running",)]
