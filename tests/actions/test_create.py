"""Creating partitions, and taking rows out of the default partition."""

import psycopg
import pytest

from tests.support.site import MARCH, day


def test_new_partitions_are_like_their_parent_and_siblings(site):
    site.history(key=True)
    site.sql("""ALTER TABLE history REPLICA IDENTITY FULL; GRANT SELECT ON history TO visitor;
        CREATE PUBLICATION p FOR TABLE history; CREATE INDEX ON history_y2018m02 (ns);
        ALTER TABLE history_y2018m02 SET (fillfactor = 80)""")
    site.configure(allow_published=True)
    site.init("--move-keys")
    site.sql("ALTER TABLE history RENAME ns TO nanos")
    site.night(day("2018-02-10"))
    new = "FROM pg_class WHERE relname = 'history_y2018m05'"
    assert site.sql(f"SELECT relowner::regrole::text, relreplident, reloptions {new}") == [
        ("app", "f", ["fillfactor=80"])
    ]
    assert not site.value("SELECT has_table_privilege('visitor', 'history_y2018m05', 'SELECT')")
    indexes = site.sql(
        "SELECT indexdef FROM pg_indexes WHERE tablename = 'history_y2018m05' ORDER BY 1"
    )
    assert [text.split("btree ")[1] for (text,) in indexes] == ["(nanos)", "(itemid, clock, nanos)"]


def test_a_new_partition_is_no_way_round_row_security(site):
    site.history()
    site.sql("ALTER TABLE history ENABLE ROW LEVEL SECURITY; GRANT SELECT ON history TO visitor")
    site.init()
    site.night(day("2018-02-10"))
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.sql("TABLE history_y2018m03", user="visitor")


def test_the_zone_is_taken_from_the_bounds(site):
    site.sql("""CREATE TABLE history (clock int) PARTITION BY RANGE (clock);
        CREATE TABLE march PARTITION OF history FOR VALUES FROM (1519855200) TO (1522530000)""")
    site.configure(premake=24)
    site.init()
    site.night(day("2018-03-10"))
    site.sql("""SET TimeZone = 'Europe/Helsinki'; INSERT INTO history SELECT extract(epoch FROM t)
        FROM generate_series(timestamptz '2018-03-01', '2020-03-31 23:00', '1 hour') t""")
    months = "SELECT DISTINCT tableoid, date_trunc('month', to_timestamp(clock), 'Europe/Helsinki') FROM history"
    assert len(site.sql(months)) == 25


def test_rows_in_the_default_are_rehomed_unseen_by_subscribers(site):
    site.history()
    site.sql(f"""CREATE TABLE history_default PARTITION OF history DEFAULT;
        ALTER TABLE history REPLICA IDENTITY FULL; ALTER TABLE history_default REPLICA IDENTITY FULL;
        INSERT INTO history VALUES (10000, {MARCH}, 0, 0), (10000, 2120000000, 0, 0), (10000, 1500000000, 0, 0);
        CREATE PUBLICATION p FOR TABLE history""")
    site.init()
    decoder = site.connect("postgres")
    decoder.execute("SELECT pg_create_logical_replication_slot('s', 'pgoutput', temporary => true)")
    site.night(day("2018-02-10"))
    changes = "SELECT data FROM pg_logical_slot_get_binary_changes('s', NULL, NULL, 'proto_version', '1', 'publication_names', 'p')"
    assert decoder.execute(changes).fetchall() == []
    decoder.close()
    assert site.sql("SELECT clock FROM history_default") == [(2120000000,)]
    assert site.value("SELECT count(*) FROM history_y2018m03") == 1
    assert list(site.tiers()) == ["2017-07", *(f"2018-0{n}" for n in range(1, 6)), "default"]
    assert "holds 1 row outside the partitions, the first at 2037-03-07" in site.run("run").err
    site.sql(
        "ALTER TABLE history ALTER clock DROP NOT NULL; UPDATE history_default SET clock = NULL"
    )
    assert "1 row, with a NULL or endless time" in site.attempt("check").out


def test_rehoming_under_the_lock_is_left_for_tables_that_cannot_be_copied(site):
    site.history()
    site.sql("""CREATE TABLE history_default PARTITION OF history DEFAULT; INSERT INTO history
        SELECT i, extract(epoch FROM now()), 0, 0 FROM generate_series(1, 150000) i;
        CREATE VIEW v AS TABLE history_default""")
    site.configure(premake=0)
    site.impatient()
    site.settings["primary"]["lock_budget"] = "50 ms"
    site.init()
    assert "lock_budget" in site.run("run", code=1).err
    assert site.value("SELECT count(*) FROM history_default") == 150000
    site.settings["primary"]["lock_budget"] = "1 minute"
    assert "moving 150,000 rows" in site.run("run").out
    assert site.value("SELECT count(*) FROM history_default") == 0
    assert site.leftovers() == []


def test_after_two_dead_years_the_present_comes_first(site):
    site.history()
    site.configure(drop_after="3 months", premake=1)
    site.init()
    assert site.night(day("2020-02-10")).startswith("created public.history 2020-02")
    kept = [period for period, tier in site.tiers().items() if tier != "trash"]
    assert kept == ["2019-11", "2019-12", "2020-01", "2020-02", "2020-03"]


def test_a_name_that_a_type_has_is_passed_over(site):
    site.history()
    site.sql("CREATE TYPE history_y2018m03 AS ENUM (); CREATE DOMAIN history_y2018m031 AS int")
    site.init()
    assert "2018-03: as public.history_y2018m032" in site.night(day("2018-02-10"))
