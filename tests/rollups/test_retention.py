"""Rollups outlive the rows, but not an erasure."""

from archiver import config_file
from archiver.cli.terminal import Terminal
from archiver.db.context import Context
from archiver.rollups.erasure import mend_after_erase
from archiver.tables.observe import configured, observe
from tests.support.rollups import agree
from tests.support.site import FEBRUARY, JANUARY, MARCH, day

ZONE = "Europe/Helsinki"
MONTHS = ("2018-01", "2018-02", "2018-03")


def start(site):
    """January is archived. Days reach into two partitions."""
    site.history(months=MONTHS, series=2, step=7200)
    site.sql("CREATE TABLE history_rest PARTITION OF history DEFAULT")
    site.sql("CREATE TABLE twin AS TABLE history")
    site.configure(rollups=["1 hour", "1 day"], create_partitions=False)
    site.init()
    site.run("move", "2018-01")
    site.configure(drop_after="1 month", timezone=ZONE)


def both(site, statement):
    assert site.sql(statement.format("history")) == site.sql(statement.format("twin")) > 0


def test_dropping_waits_for_them_and_they_stay(site):
    start(site)
    site.sql("ALTER TABLE history ENABLE ROW LEVEL SECURITY")
    refused = site.run("run", code=1).text
    assert "it has row security" in refused
    assert "left 3 actions for later: the rollups of public.history are not complete" in refused
    site.sql("ALTER TABLE history DISABLE ROW LEVEL SECURITY")
    assert "are not complete" in site.run("run", "--max-duration", "0 s").text
    assert "trash" not in site.tiers().values()

    assert site.night(day("2018-04-02")).count("dropped") == 2
    agree(site, source="twin", zone=ZONE)
    # The first day of March began in February. A stray row of January must not replace its bucket.
    both(site, f"UPDATE {{}} SET value = 1e6 WHERE clock BETWEEN {MARCH} AND {MARCH + 9000}")
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 0)")
    site.night(day("2018-04-03"))
    agree(site, source="twin", zone=ZONE)

    site.configure(drop_after="never")
    site.run("undrop", "2018-01..2018-03-01")
    site.sql(f"INSERT INTO twin VALUES (1, {JANUARY}, 1, 0)")
    both(site, f"DELETE FROM {{}} WHERE clock BETWEEN {FEBRUARY - 9000} AND {FEBRUARY + 9000}")
    site.night(day("2018-04-04"))
    agree(site, source="twin", zone=ZONE)

    both(site, f"INSERT INTO {{}} VALUES (2, {JANUARY}, 1, 0), (2, {FEBRUARY}, 1, 0)")
    site.configure(drop_after="1 month", keep_trash="1 day")
    site.night(day("2018-04-05"))
    assert site.night(day("2018-04-07")).count("purged") == 2
    # Nor may a new partition for a period that is gone, or the application's own DROP.
    site.configure(drop_after="never", timezone="UTC")
    site.sql(f"""CREATE TABLE again PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
                 INSERT INTO history VALUES (3, {JANUARY}, 1, 0); DROP TABLE history_y2018m03""")
    site.night(day("2018-04-08"))
    agree(site, source="twin", zone=ZONE)
    said = site.run("check", code=1).out
    assert "public.again is not rolled up" in said
    assert f"keep the time zone {ZONE}" in said

    admins = ["--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()]
    assert "public.history_1h" in site.run("uninstall", *admins).out
    agree(site, source="twin", zone=ZONE)
    assert site.admin("SELECT tgname FROM pg_trigger WHERE tgname ~ '^archiver'") == []


def test_erased_rows_leave_no_bucket(site):
    start(site)
    both(
        site,
        f"""INSERT INTO {{}} SELECT item, clock, value, 0
                   FROM (VALUES (666, 1), (777, 31337)) AS v (item, value),
                        generate_series({JANUARY}, {MARCH + 86400}, 36000) AS clock""",
    )
    site.sql("CREATE TABLE unwanted AS SELECT 666 AS id")

    def erase(condition):
        for (name,) in site.admin("SELECT 'archiver.trash_' || id FROM archiver.trash"):
            site.admin(f"DELETE FROM {name} AS history WHERE {condition}")
        site.sql(f"DELETE FROM history WHERE {condition}")
        site.sql(f"DELETE FROM twin AS history WHERE {condition}")
        with Context(config_file.load(site.path), Terminal(), day("2018-04-03")) as context:
            return mend_after_erase(context, observe(context, configured(context)[0][0]), condition)

    # January is purged, February is in the trash, and March is live.
    site.night(day("2018-03-02"))
    site.night(day("2018-04-02"))
    assert list(site.tiers().values()) == ["trash", "hot", "hot"]

    mended = erase("history.itemid IN (SELECT id FROM unwanted)")
    agree(site, source="twin", zone=ZONE)
    assert mended.deleted > 0
    assert not mended.unreached
    assert [name.name[:7] for name in mended.tables] == ["history", "rollup_"] * 2
    for name in mended.tables:
        assert site.admin(f"SELECT 1 FROM {name} AS t WHERE t::text ~ '[(,]666,'") == []

    mended = erase(f"value = 31337 AND clock >= {JANUARY + 86400 * 10 - 7200}")
    agree(site, source="twin", zone=ZONE)
    assert "only its first and last instant and its extremes" in mended.unreached[0]

    for condition in (
        f"clock >= {FEBRUARY} AND value > ns / 1e8",
        "to_jsonb(history) -> 'ns' IS NULL",
    ):
        mended = erase(condition)
        agree(site, source="twin", zone=ZONE)
        assert "does not have what the condition asks about" in mended.unreached[0]


def test_a_month_that_is_divided_by_id_and_a_write_as_it_is_dropped(site, network):
    site.history(series=2, step=7200)
    site.sql("""DROP INDEX history_itemid_clock_idx; ALTER TABLE history ADD id serial;
                ALTER TABLE history ADD PRIMARY KEY (id, clock); CREATE INDEX ON history (itemid, clock);
                CREATE TABLE twin AS TABLE history""")
    site.configure(rollups=["1 day"], create_partitions=False, archive_after="1 day")
    site.init("--move-keys")
    site.night(day("2018-02-03"))
    both(site, f"INSERT INTO {{}} VALUES (1, {JANUARY}, 1, 0)")
    both(site, f"DELETE FROM {{}} WHERE clock / 86400 = {JANUARY // 86400 + 9}")
    assert site.value("SELECT count(*) FROM history_y2018m01_late") == 1
    site.night(day("2018-02-03"))
    agree(site, "1d", source="twin", where=f"clock < {FEBRUARY + 2 * 86400}")

    def write():
        both(site, f"UPDATE {{}} SET value = 0 WHERE clock < {JANUARY + 86400 * 3}")

    # After the last mending, as the drop sets out to take its locks.
    network.at(b"DROP FOREIGN", b"'swapped'", b"archiver_slots", b"LOCK ", do=write)
    site.configure(drop_after="1 month")
    site.night(day("2018-03-02"))
    assert site.tiers()["2018-01"] == "trash"
    agree(site, "1d", source="twin")


def test_a_converted_table_through_its_catch_alls_and_an_import(site):
    site.sql(f"""CREATE TABLE history (itemid int, clock int NOT NULL, value float8, ns int);
        CREATE INDEX ON history (itemid, clock);
        INSERT INTO history SELECT n % 2, n, n, 0 FROM generate_series({JANUARY}, {MARCH} - 1, 40001) AS n;
        CREATE TABLE twin AS TABLE history""")
    site.configure(rollups=["1 week"], create_partitions=False)
    site.init()
    site.run("partition", "history", "--key", "clock")
    site.run("export", "2018-01", "--to", str(site.folder / "out"))
    both(site, f"INSERT INTO {{}} VALUES (1, {JANUARY - 86400 * 400}, 1, 0), (1, -9, 1, 0)")
    site.configure(drop_after="1 month", keep_trash="0 s")
    site.night(day("2018-03-05"))
    assert "purged" in site.night(day("2018-03-05"))
    assert "nothing to do" in site.night(day("2018-03-05"))
    agree(site, "1w", source="twin")

    site.configure(drop_after="never")
    site.run("import", "2018-01", "--from", str(site.folder / "out"))
    both(site, f"DELETE FROM {{}} WHERE itemid = 1 AND clock < {FEBRUARY}")
    site.night(day("2018-03-05"))
    agree(site, "1w", source="twin")
