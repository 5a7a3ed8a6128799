"""Freezing, clustering and compacting under `run`."""

from tests.support.application import Application
from tests.support.site import JANUARY, day


def test_closed_partitions_are_frozen(site):
    site.history()
    site.init()
    site.night(day("2018-02-10"))
    frozen = """SELECT bool_and(xmin::text::bigint < frozen_below) FROM {0},
                LATERAL (SELECT relfrozenxid::text::bigint FROM pg_class WHERE relname = '{0}') AS c (frozen_below)"""
    assert site.value(frozen.format("history_y2018m01"))
    assert not site.value(frozen.format("history_y2018m02"))


def test_clustering_swaps_the_btree_for_brin(site):
    site.history(series=20)
    site.sql("ALTER TABLE history_y2018m02 ADD UNIQUE (itemid, clock)")
    site.configure(cluster_after="1 day")
    site.init()
    methods = "SELECT array_agg(substring(indexdef FROM 'USING (\\w+)') ORDER BY indexdef) FROM pg_indexes WHERE tablename = '{}'"
    assert "init --move-keys" in site.night(day("2018-02-10"))
    stored = site.sql("SELECT itemid, clock FROM history_y2018m01 ORDER BY ctid")
    assert stored == sorted(stored)
    site.init("--move-keys")
    with Application(site).running():
        site.night(day("2018-04-10"))
    assert site.value(methods.format("history_y2018m01")) == ["brin"]
    assert site.value(methods.format("history_y2018m02")) == ["brin", "btree"]
    assert site.value(methods.format("history_y2018m05")) == ["btree", "btree"]


def test_late_rows_are_compacted_when_there_are_enough(site, layout):
    site.archived(layout)
    site.sql(f"INSERT INTO history SELECT 1, {JANUARY} + i, 0, 0 FROM generate_series(1, 99) i")
    assert "compacted" not in site.night(day("2018-02-10"))
    site.sql(f"INSERT INTO history SELECT 2, {JANUARY} + i, 0, 0 FROM generate_series(1, 99) i")
    assert "compacted public.history 2018-01" in site.night(day("2018-02-11"))


def test_near_wraparound(clusters):
    site = clusters.site()
    site.history()
    site.init()
    server, segment = site.primary, 1100
    server.stop("fast")
    server.run("pg_resetwal", "--next-transaction-id", str(segment << 20), server.data)
    server.configure(autovacuum_freeze_max_age=2_000_000_000, autovacuum="off")
    server.start()
    assert "transaction ID age 1,153," in site.run("check", code=2).out
    assert "without index cleanup" in site.run("run").out
    assert (
        site.value("SELECT age(relfrozenxid) FROM pg_class WHERE relname = 'history_y2018m01'")
        < 1000
    )
