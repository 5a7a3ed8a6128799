"""The copy: its rate, and when CLUSTER runs."""

from tests.support.site import eventually


def test_cluster_really_runs_and_orders_the_table(site):
    site.configure(cluster="always")
    site.archived()
    assert site.on_archive(
        f"SELECT relfilenode <> oid FROM pg_class WHERE oid = '{site.stored()}'::regclass"
    ) == [(True,)]
    stored = site.on_stored("SELECT itemid, clock FROM {} ORDER BY ctid")
    assert stored == sorted(stored)
    indexes = f"SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = '{site.stored()}'::regclass"
    assert [
        "USING brin (archiver_1_itemid, archiver_2_clock " in text
        for (text,) in site.on_archive(indexes)
    ] == [True]


def test_rows_that_arrive_out_of_order_are_clustered(site):
    site.history()
    # The same name sorts one way on the primary and the other way on the archive.
    site.sql("""CREATE TYPE kind AS ENUM ('a', 'b'); ALTER TABLE history ADD kind kind DEFAULT 'a';
                UPDATE history SET kind = 'b' WHERE itemid = 10001""")
    site.on_archive("CREATE TYPE kind AS ENUM ('b', 'a')")
    site.configure(order_by=["kind", "clock"], sort_on="primary")
    site.init()
    assert "CLUSTER ran: the rows were not in order" in site.run("move", "2018-01").out


def test_the_rate_limit_holds_the_copy_back(site):
    """The yardstick is a whole move of as many rows, begun later and with no limit."""
    for table in ("history", "unlimited"):
        site.history(months=["2018-01"], series=100, table=table)
        site.configure(table)
    site.configure(rate_limit="1 kB/s")
    site.init()
    received = (
        "SELECT bytes_processed FROM pg_stat_progress_copy"
        " WHERE datname = current_database() AND bytes_processed > 0"
    )
    site.spawn("move", "2018-01", "--table", "history")
    eventually(lambda: site.on_archive(received))
    assert "74,400 rows" in site.run("move", "2018-01", "--table", "unlimited").out
    [(size,)] = site.on_archive(received)
    assert size < 74_400 * 28 / 2
