import psycopg
import pytest

from tests.support.application import Application
from tests.support.site import FEBRUARY, IN_JANUARY, JANUARY, MARCH, open_site


def test_a_month_moves_and_comes_back(site, layout):
    before = site.archived(layout)
    assert site.tiers() == {"2018-01": "archived", "2018-02": "hot"}
    assert site.rows() == before
    assert site.on_archive(f"SELECT count(*) FROM {site.stored()}") == [(3 * 744,)]
    assert "already archived" in site.run("move", "2018-01").out
    site.run("restore", "2018-01")
    assert "already on the primary" in site.run("restore", "2018-01").out
    assert site.rows() == before
    assert site.leftovers() == []


@pytest.mark.layouts_take_turns
@pytest.mark.parametrize("key", [False, True])
def test_the_application_does_not_notice(site, layout, key):
    site.history(series=20, step=1800, key=key)
    site.configure(layout=layout, rate_limit="2 MB/s")
    site.init("--move-keys")
    application = Application(site, unique=key)
    for command in ("move", "compact", "restore", "compact"):
        with application.running():
            assert "caught up" in site.run(command, "2018-01").out
        site.run("verify")
    assert application.longest_lock_wait < 0.25
    assert site.leftovers() == []


def test_a_role_with_only_table_grants_reads_and_writes(site, layout):
    site.history()
    site.sql("GRANT SELECT, INSERT, UPDATE, DELETE ON history TO visitor")
    site.sql("GRANT SELECT (itemid) ON history_y2018m01 TO visitor")
    site.settings["primary"]["dsn"] = site.primary.dsn(site.database)  # an administrator
    site.admin("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO visitor")
    site.init()
    site.run("move", "2018-01", "--layout", layout)
    visitor = site.connect("visitor")
    assert visitor.execute(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)").rowcount == 1
    assert visitor.execute(f"UPDATE history SET value = 2 WHERE {IN_JANUARY}").rowcount == 2233
    assert visitor.execute("DELETE FROM history WHERE itemid = 1").rowcount == 1
    assert visitor.execute("SELECT count(itemid) FROM history_y2018m01").fetchone() == (2232,)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        visitor.execute("SELECT value FROM history_y2018m01")
    assert visitor.execute("SELECT count(umoptions) FROM pg_user_mappings").fetchone() == (0,)
    assert site.sql(
        "SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE relname ~ '^history'"
    ) == [("app",)]
    site.run("verify")


@pytest.mark.layouts_take_turns
@pytest.mark.parametrize(
    ("kind", "settings", "lower", "upper", "inside"),
    [
        ("date", {}, "2018-01-01", "2018-02-01", "date '2018-01-01' + i % 31"),
        (
            "timestamp(3)",
            {},
            "2018-01-01",
            "2018-02-01",
            "'2018-01-01'::timestamp + i * interval '7.003 s'",
        ),
        (
            "timestamptz",
            {},
            "2018-01-01 0:0+02",
            "2018-02-01 0:0+02",
            "'2018-01-01'::timestamptz + i * interval '2000.000001 s'",
        ),
        ("bigint", {"epoch": "ms"}, JANUARY * 10**3, FEBRUARY * 10**3, f"{JANUARY}000 + i * 1001"),
        (
            "bigint",
            {"epoch": "ns"},
            JANUARY * 10**9,
            FEBRUARY * 10**9,
            f"{JANUARY}000000000 + i * 2000000000001",
        ),
    ],
)
def test_every_key_type(site, layout, kind, settings, lower, upper, inside):
    site.sql(f"""
        CREATE SCHEMA "My Schema";
        CREATE TABLE "My Schema"."Meter" ("Site" text, "At %s" {kind}, v numeric) PARTITION BY RANGE ("At %s");
        CREATE TABLE "someone's {{name}}" PARTITION OF "My Schema"."Meter" FOR VALUES FROM ('{lower}') TO ('{upper}');
        INSERT INTO "My Schema"."Meter" SELECT nullif(i % 3, 0), {inside}, 0.00001234 * (i % 5)
        FROM generate_series(0, 999) i, generate_series(1, 2)""")
    table = '"My Schema"."Meter"'
    site.only(table, order_by=["Site", "At %s"], layout=layout, **settings)
    site.init()
    before = site.rows(table)
    site.run("move", "2018")
    assert site.tiers() == {"2018-01": "archived"}
    assert site.rows(table) == before
    assert site.sql(f'DELETE FROM {table} WHERE "Site" IS NULL') == 668
    site.run("verify")


def test_values_arrive_in_the_right_columns(site, layout):
    site.sql(f"""
        CREATE TABLE history (gone int, id bigint GENERATED ALWAYS AS IDENTITY, clock int NOT NULL,
            a int, b int, total int GENERATED ALWAYS AS (a + b) STORED) PARTITION BY RANGE (clock);
        ALTER TABLE history DROP COLUMN gone;
        CREATE TABLE shuffled (b int, total int GENERATED ALWAYS AS (a + b) STORED, a int,
            clock int NOT NULL, id bigint NOT NULL);
        ALTER TABLE history ATTACH PARTITION shuffled FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
        INSERT INTO history (clock, a, b) VALUES ({JANUARY}, 1, 20)""")
    site.configure(order_by=["a", "clock"], layout=layout)
    site.init()
    site.run("move", "2018-01")
    late = f"INSERT INTO history (clock, a, b) VALUES ({JANUARY}, 3, 40) RETURNING total"
    assert site.sql(late) == [(43,)]
    expected = [f"(1,{JANUARY},1,20,21)", f"(2,{JANUARY},3,40,43)"]
    assert site.rows() == expected
    site.run("restore", "2018-01")
    assert site.rows() == expected


def test_an_archived_row_cannot_leave_its_month(site, layout):
    before = site.archived(layout)
    with pytest.raises(psycopg.errors.CheckViolation):
        site.sql(f"UPDATE history SET clock = {FEBRUARY} WHERE clock = {JANUARY}")
    with pytest.raises(psycopg.Error, match="does not allow truncates"):
        site.sql("TRUNCATE history")
    assert site.rows() == before


def test_checks_not_null_and_row_security_hold(site, layout):
    site.history()
    site.sql(f"""
        ALTER TABLE history ADD CHECK (ns >= 0);
        INSERT INTO history VALUES (1, {JANUARY}, -1e9, 0);
        ALTER TABLE history ADD CHECK (value > -1e6) NOT VALID;
        ALTER TABLE history ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON history TO visitor USING (itemid = 10001);
        GRANT SELECT ON history TO visitor""")
    site.init()
    site.run("move", "2018-01", "--layout", layout)
    for values in ("0, -1", "-1e9, 0", "NULL, 0"):
        with pytest.raises(psycopg.IntegrityError):
            site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, {values})")
    assert site.sql("SELECT DISTINCT itemid FROM history", user="visitor") == [(10001,)]
    assert site.sql("DELETE FROM history WHERE itemid = 1") == 1


def test_a_delete_that_cannot_be_pushed_down_takes_only_its_rows(site):
    site.archived()
    assert (
        site.sql(f"DELETE FROM history WHERE {IN_JANUARY} AND itemid + random() * 0 = 10001") == 744
    )
    assert site.value("SELECT count(*) FROM history_y2018m01") == 2 * 744
    site.run("verify")


def test_namesakes_and_long_names_share_an_archive(site, servers):
    tables = ["a.readings", "b.readings", "é" * 29 + "_1", "é" * 29 + "_2"]
    site.sql("CREATE SCHEMA a; CREATE SCHEMA b")
    site.settings["tables"] = {table: {"order_by": ["n"]} for table in tables}
    for n, table in enumerate(tables):
        site.sql(f"""
            CREATE TABLE {table} (n int, clock int) PARTITION BY RANGE (clock);
            CREATE TABLE {table}_p PARTITION OF {table} FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
            INSERT INTO {table} VALUES ({n}, {JANUARY})""")
    site.init()
    site.run("move", "2018-01")
    site.run("run")
    with open_site(servers.primary, servers.archive) as other:
        other.settings["archives"], other.archives = site.settings["archives"], site.archives
        rows = other.archived()
        assert other.rows() == rows
    assert [site.sql(f"SELECT n FROM {table}") for table in tables] == [[(n,)] for n in range(4)]


@pytest.mark.parametrize("stray_rows", [1, 30_000])
def test_with_a_default_partition(site, stray_rows):
    site.history()
    site.sql(f"""CREATE TABLE history_default PARTITION OF history DEFAULT;
                 INSERT INTO history SELECT i, {MARCH}, 0, 0 FROM generate_series(1, {stray_rows}) i""")
    site.init()
    before = site.rows()
    for command in (["move", "2018-01"], ["offline"], ["online"], ["restore", "2018-01"]):
        site.run(*command)
    assert site.rows() == before
    assert site.leftovers() == []


def test_an_empty_month(site, layout):
    site.archived(layout, series=0)
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")
    site.run("compact", "2018-01")
    assert site.rows() == [f"(1,{JANUARY},1,1)"]


def test_someone_elses_foreign_partition_is_left_alone(site):
    site.archived()
    site.admin(f"""CREATE SERVER theirs FOREIGN DATA WRAPPER postgres_fdw;
        CREATE FOREIGN TABLE old PARTITION OF history FOR VALUES FROM (1512086400) TO ({JANUARY}) SERVER theirs""")
    assert "left alone" in site.run("restore", "2017-12").out
    site.configure(drop_after="1 month", premake=0)
    site.run("run")
    assert site.tiers()["2017-12"] == "foreign"


def test_a_dry_run_changes_nothing(site):
    site.history()
    site.init()
    before = site.dump()
    assert (
        "would move public.history 2018-01 to cold" in site.run("move", "2018-01", "--dry-run").out
    )
    assert site.dump() == before
    assert site.leftovers() == []
