"""`dedupe` and `discard_where`."""

from tests.support.site import JANUARY


def test_thinning(site):
    site.history()
    site.sql(f"""CREATE TABLE items AS SELECT 10001 AS itemid UNION SELECT 10002;
        INSERT INTO history SELECT * FROM history WHERE itemid = 10001 AND clock < {JANUARY + 36000};
        INSERT INTO history VALUES (10002, {JANUARY}, '0', 1), (10002, {JANUARY}, '-0', 1)""")
    site.configure(
        dedupe=True,
        discard_where="NOT EXISTS (SELECT FROM items WHERE itemid = history.itemid) -- gone",
    )
    site.init()
    counts = "10 duplicate rows and 744 rows matching discard_where"
    assert counts in site.run("move", "2018-01", "--dry-run").out
    assert counts in site.run("move", "2018-01").out
    assert site.value("SELECT count(*) FROM history_y2018m01") == 2 * 744 + 2
    site.configure(discard_where="nonsense = 1")
    assert "discard_where" in site.run("move", "2018-02", code=2).err
