"""A foreign table's statistics, which the planner needs from the first query on."""

import psycopg
import pytest

from tests.support.site import IN_JANUARY


def estimate(site, condition):
    plan = site.value(
        f"EXPLAIN (FORMAT json) SELECT * FROM history WHERE {IN_JANUARY} AND {condition}"
    )
    return plan[0]["Plan"]["Plan Rows"]


@pytest.mark.parametrize("carried", [True, False])
def test_a_moved_partition_has_statistics(site, layout, carried):
    site.history(series=10)
    site.sql("ALTER TABLE history DROP ns; ALTER TABLE history ADD kind text DEFAULT 'plain'")
    site.configure(layout=layout)
    site.init()
    if not carried:
        site.admin("DROP PROCEDURE archiver.carry_statistics")
    site.run("move", "2018-01")
    assert estimate(site, "true") == pytest.approx(7440, rel=0.02)
    assert estimate(site, "itemid = 10001") == pytest.approx(744, rel=0.02)
    assert estimate(site, "kind <> 'plain'") == 1


def test_statistics_go_only_to_a_new_foreign_table_of_ours(site):
    site.archived()
    for source, copy in [("history_y2018m02", "history_y2018m01"), ("pg_authid", "history")]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="is not our copy"):
            site.sql(f"CALL archiver.carry_statistics('{source}', '{copy}', 1, 1)", user="tool")
