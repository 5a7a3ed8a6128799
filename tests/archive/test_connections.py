"""How many connections the application's sessions take on an archive, and for how long."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.site import eventually

TABLES = [f"table_{n}" for n in range(7)]


def links(site):
    query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'archiver link'"
    return site.on_archive(f"{query} AND datname = current_database()")[0][0]


def test_seven_tables_serve_a_pool_of_forty(site):
    site.settings["tables"] = {table: {} for table in TABLES}
    for table in TABLES:
        site.history(["2018-01"], series=1, step=86400, table=table)
    site.init()
    site.run("move", "2018-01")
    assert site.on_archive("SHOW max_connections") == [("100",)]
    everything = " UNION ALL ".join(f"SELECT count(*) FROM {table}" for table in TABLES)

    pool = [site.connect() for _ in range(40)]
    with ThreadPoolExecutor(len(pool)) as threads:
        answers = threads.map(lambda c: c.execute(f"BEGIN; {everything}").set_result(-1), pool)
        assert [answer.fetchall() for answer in answers] == [[(31,)] * 7] * 40
    eventually(lambda: links(site) == 40)
    site.findings()

    for session in pool:
        session.execute("COMMIT")
    eventually(lambda: links(site) == 0)
    assert pool[0].execute(everything).fetchall() == [(31,)] * 7


def test_the_link_leaves_room_for_the_tool(site, clusters):
    site.add_archive("cold", clusters.new("small", max_connections=19))
    site.archived()
    eventually(lambda: links(site) == 0)
    for _ in range(8):
        site.connect().execute("BEGIN; SELECT count(*) FROM history")
    with pytest.raises(psycopg.Error, match="too many connections for role"):
        site.sql("SELECT count(*) FROM history")
    assert "the link has taken 8 of its 8 connections" in site.findings()
    assert site.partitions()["2018-01"]["rows"] == 2232
