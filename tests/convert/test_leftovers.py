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
