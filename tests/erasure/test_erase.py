"""After `erase`, nothing of ours has the rows, and all other rows are as they were."""

import signal

from tests.support.erasure import APRIL, MARKER, MAY, fill, traces
from tests.support.refusals import assert_refused
from tests.support.site import FEBRUARY, JANUARY, MARCH, day
from tests.support.tablespaces import add_tablespace

ERASE = ["erase", "--table", "history", "--where"]
BY_NAME = [*ERASE, f"who = '{MARKER}'"]


def partitioned(site, *months):
    fill(site, months)
    site.init()
    site.run("partition", "history", "--key", "clock")


def others(site):
    return [row for row in site.rows() if MARKER not in row]


def test_every_tier_and_every_copy(site):
    site.configure(tablespace=add_tablespace(site, site.folder), keep_source="1 day")
    partitioned(site, "01", "02", "03", "04")
    site.run("move", "2018-01")
    site.run("compact", "2018-01")  # which keeps a source on the archive too
    site.run("move", "2018-02", "--layout", "columnar")
    site.run("cluster", "2018-03")
    site.sql(f"""INSERT INTO history SELECT who, clock, 0 FROM unnest(ARRAY['Ann', '{MARKER}']) who,
                     unnest(ARRAY[{JANUARY}, {FEBRUARY}, {MAY}]) clock;
        CREATE TABLE leavers AS SELECT 'Zq7' AS prefix;
        CREATE STATISTICS pairs (mcv) ON who, value FROM history; ANALYZE history, history_unpartitioned""")
    site.admin(
        f"""INSERT INTO archiver.log VALUES ('past', 1, '{MARKER}'); DELETE FROM archiver.log"""
    )
    before = traces(site)
    assert {"log", "history_unpartitioned", "statistics of history"} <= before
    assert any(name.startswith("old_") for name in before)
    assert any(name.endswith("_batches") for name in before)
    expected, tiers, dump = others(site), site.tiers(), site.dump("-t", "history_unpartitioned")

    command = [*ERASE, "left(who, 3) IN (SELECT prefix FROM leavers) -- who have left"]
    assert "would erase 203 rows" in site.run(*command, "--dry-run").out
    assert traces(site) == before
    out = site.run(*command).out
    assert "erased 203 rows from public.history" in out
    assert "deleted 200 rows from public.history_unpartitioned" in out
    assert "not reached: WAL" in out
    assert traces(site) == set()
    assert (site.rows(), site.tiers(), site.leftovers()) == (expected, tiers, [])
    assert site.value("SELECT count(*) FROM history_unpartitioned") == 400
    assert site.dump("-t", "history_unpartitioned") == dump
    site.run("verify")
    assert "erased 0 rows" in site.run(*BY_NAME).out
    assert MARKER not in site.run("log").out


def test_both_parts_of_a_container_and_only_the_kept_sources_that_have_the_rows(site):
    fill(site, ["01", "02"])
    site.sql(f"""DELETE FROM history WHERE who = '{MARKER}' AND clock >= {FEBRUARY};
                 ALTER TABLE history ADD id serial PRIMARY KEY""")
    site.configure(keep_source="1 day")
    site.init()
    site.run("partition", "history", "--key", "clock", "--move-keys")
    site.run("move", "2018-01..2018-02")
    site.run("compact", "2018-02")
    site.sql(f"INSERT INTO history VALUES ('{MARKER}', {JANUARY}), ('Ann', {JANUARY})")
    expected = others(site)
    out = site.run(*BY_NAME).out
    assert "deleted 1 row from the local part of public.history 2018-01" in out
    assert "dropped the kept source of public.history 2018-01" in out
    assert "2018-02" not in out
    assert (site.rows(), traces(site)) == (expected, set())
    assert site.admin("SELECT count(*) FROM archiver.attempts WHERE state = 'kept'") == [(2,)]


def test_the_trash_keeps_the_other_rows(site):
    partitioned(site, "01", "02", "03")
    site.sql("DROP TABLE history_unpartitioned")
    site.run("move", "2018-01")
    site.run("move", "2018-02", "--layout", "columnar")
    site.sql(f"INSERT INTO history VALUES ('{MARKER}', {FEBRUARY}); ANALYZE history")
    site.on_archive("ANALYZE")
    expected = others(site)
    site.configure(drop_after="1 day")
    site.night(day("2018-04-03"))
    assert [site.tiers()[f"2018-0{n}"] for n in (1, 2, 3)] == ["trash"] * 3
    site.sql("ALTER TABLE history RENAME who TO person")
    # An old snapshot, for which VACUUM FULL would keep the deleted rows.
    with site.archive.connect(site.archives["cold"][1]) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        out = site.run(*ERASE, f"person = '{MARKER}'").out
    assert out.count("in the trash") == 3
    assert traces(site) == set()  # the parent has no row left to analyze
    site.run("undrop", "2018-01..2018-03")
    assert site.rows() == expected
    site.run("verify")


def test_a_generated_column_has_its_own_type_in_the_trash(site):
    site.history()
    site.sql(
        "ALTER TABLE history ADD third numeric(9, 1) GENERATED ALWAYS AS (itemid / 3.0) STORED"
    )
    site.init()
    expected = site.rows("(SELECT * FROM history WHERE third <> 3333.3)")
    assert len(expected) < len(site.rows())
    site.configure(drop_after="1 day", premake=0)
    site.night(day("2018-02-10"))
    assert "2018-01 in the trash" in site.run(*ERASE, "third = 3333.3").out
    site.run("undrop", "2018-01")
    assert site.rows() == expected


def test_check_reports_a_killed_erase_until_the_same_command_finishes_it(site, network):
    partitioned(site, "01", "02")
    site.run("move", "2018-01")
    site.sql("ANALYZE history")
    expected = others(site)
    network.at(b"SKIP_LOCKED", do=lambda: (process.kill(), process.wait()))
    process = site.spawn(*BY_NAME)
    assert process.wait(60) == -signal.SIGKILL
    assert site.rows() == expected
    assert "statistics of history" in traces(site)
    assert "an erase of public.history is unfinished" in site.run("check", code=1).out
    assert "erased 0 rows from public.history, and finished" in site.run(*BY_NAME).out
    assert (traces(site), site.leftovers()) == (set(), [])
    assert "erase" not in site.run("check", code=1).out


def test_refusals_triggers_and_a_default_partition(site):
    site.history()
    site.sql(f"""CREATE TABLE strays PARTITION OF history DEFAULT; ALTER TABLE history ADD who text;
        UPDATE history SET who = '{MARKER}' WHERE clock = (SELECT min(clock) FROM history);
        INSERT INTO history VALUES (1, {APRIL}, 0, 0, '{MARKER}'), (1, {MARCH}, 0, 0, 'Ann');
        CREATE TABLE fired (clock int); CREATE SEQUENCE counter;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO fired VALUES (old.clock); RETURN old; END';
        CREATE TRIGGER note AFTER DELETE ON history FOR EACH ROW EXECUTE FUNCTION note()""")
    site.init()
    site.run("move", "2018-01")
    for wrong in ("nothing = 1", "true); DELETE FROM history; SELECT (1", "itemid = 'Zq7-who'"):
        assert_refused(site, *ERASE, wrong, code=2, saying="the condition does not work")
    assert_refused(site, *ERASE, "nextval('counter') > 0", saying="read-only")
    assert "it is empty" in site.run(*ERASE, " ", code=2).err
    site.sql("CREATE VIEW direct AS SELECT * FROM history_y2018m01")
    assert_refused(site, *BY_NAME, saying="direct depends on it")
    site.sql("DROP VIEW direct")
    site.run("offline")
    assert_refused(site, *BY_NAME, saying="2018-01 is offline")
    site.run("online")

    expected, count = (
        others(site),
        site.value(f"SELECT count(*) FROM history WHERE who = '{MARKER}'"),
    )
    # It sees the table as it was, also after the first partition has lost its rows.
    site.run(*ERASE, "who = (SELECT who FROM history ORDER BY clock LIMIT 1)")
    assert (site.rows(), traces(site)) == (expected, set())
    assert site.value("SELECT count(*) FROM fired") == count > 1
