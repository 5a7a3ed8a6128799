from datetime import UTC, datetime


def test_status_and_check_mention_the_old_table_until_it_is_dropped(site):
    now = int(datetime.now(UTC).timestamp())
    site.sql(f"""CREATE TABLE history AS SELECT 1 AS itemid, {now} AS clock;
                 CREATE VIEW history_unpartitioned AS SELECT 'takes the first name' AS why""")
    site.init()
    site.run("partition", "history", "--key", "clock")
    site.run("run")
    mention = "public.history_unpartitioned1 is left from the conversion of public.history"
    assert f"note: {mention}" in site.run("status").out
    assert f"OK: {mention}" in site.run("check").out
    assert "partitioned public.history: 1 row" in site.run("log", "--table", "history").out
    site.sql("DROP TABLE history_unpartitioned1")
    assert "unpartitioned" not in site.run("status").out + site.run("check").out


def test_erase_finds_the_old_table_after_the_parent_is_renamed(site):
    now = int(datetime.now(UTC).timestamp())
    site.sql(f"CREATE TABLE history AS SELECT generate_series(1, 2) AS itemid, {now} AS clock")
    site.init()
    site.run("partition", "history", "--key", "clock")
    site.run("run")
    site.sql("ALTER TABLE history RENAME TO readings")
    site.only("readings")
    site.run("erase", "--table", "readings", "--where", "itemid = 1")
    assert site.sql("SELECT itemid FROM history_unpartitioned") == [(2,)]
