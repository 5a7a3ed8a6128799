"""A table with no index, whose time is a double precision epoch."""

import re

from tests.support.site import FEBRUARY, JANUARY


def test_statistics_give_the_order_and_no_time_is_rounded(site):
    site.sql(f"""CREATE TABLE history (at float8 NOT NULL, load int, cpu text, host text, note text)
                     WITH (autovacuum_enabled = off);
        INSERT INTO history SELECT {JANUARY} + n * 1000.1234567, n % 7, 'cpu' || n % 2, 'host' || n % 5, md5(n::text)
        FROM generate_series(0, 4000) n;
        INSERT INTO history (at) VALUES ({FEBRUARY} - 0.0000002), ('NaN'), ('-Infinity'), (0.5)""")
    site.configure(premake=0)
    site.init()
    before = site.rows()
    site.run("partition", "history", "--key", "at")
    site.run("move", "2018-01", "--layout", "columnar")
    site.admin("DELETE FROM pg_statistic WHERE starelid::regclass::text ~ '^history'")
    site.run("move", "2018-02")
    assert site.rows() == before
    for period, suffix in (("history_y2018m01", "_batches"), ("history_y2018m02", "")):
        table = site.stored(period) + suffix
        indexes = site.on_archive(
            f"SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = '{table}'::regclass"
        )
        assert any(
            re.findall(r"archiver_\d+_(\w+)", text)[:2] == ["host", "cpu"] for (text,) in indexes
        ), indexes

    one = f"at = {JANUARY} + 7 * 1000.1234567"
    assert site.sql(f"UPDATE history SET at = at + 0.000001 WHERE {one}") == 1
    assert (
        site.value(f"SELECT count(*) FROM history WHERE at > {FEBRUARY - 1} AND at < {FEBRUARY}")
        == 1
    )
    before = site.rows()
    site.run("restore", "2018-01..2018-02")
    assert site.rows() == before
