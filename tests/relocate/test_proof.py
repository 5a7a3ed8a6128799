"""Nothing is swapped in before it is proven identical."""

from tests.support.proxy import PHASES


def test_a_copy_that_is_not_identical_is_never_swapped_in(site, network):
    site.history()
    site.init()

    def corrupt():
        [(table,)] = site.on_archive(
            "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^history' AND relkind = 'r' AND relpersistence = 'p'"
        )
        site.on_archive(
            f"UPDATE {table} SET archiver_3_value = -archiver_3_value WHERE ctid = '(0,1)'"
        )  # 0 becomes -0

    network.at(*PHASES["index"], do=corrupt)
    assert "not identical" in site.run("move", "2018-01", code=1).err
    assert site.tiers()["2018-01"] == "hot"
    assert site.leftovers() == []
