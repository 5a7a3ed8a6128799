"""The primary alone is restored, to before its archived tables were rewritten."""

import psycopg
import pytest

from tests.support.site import FEBRUARY, JANUARY


def restore(site, backup):
    site.primary.stop()
    backup.port = site.primary.port
    backup.start()
    site.primary = backup


def test_adopt_relinks_and_refuses_to_guess(clusters):
    site = clusters.site()
    site.archived(step=86400, months=("2018-01", "2018-02", "2018-03"))
    site.run("move", "2018-02")
    backup = clusters.backup(site.primary, "backup")
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0), (1, {FEBRUARY}, 0, 0)")
    site.sql("ALTER TABLE history RENAME value TO reading; ALTER TABLE history ADD note text")
    site.run("compact", "2018-01", "--layout", "columnar")
    site.sql(f"INSERT INTO history VALUES (2, {JANUARY}, 0, 0)")
    site.configure(keep_source="7 days")  # February's own table stays, but is out of date
    site.run("compact", "2018-02")
    site.sql(f"INSERT INTO history VALUES (2, {FEBRUARY}, 0, 0)")
    site.run("compact", "2018-02")
    site.sql(f"INSERT INTO history VALUES (3, {FEBRUARY}, 0, 0)")
    latest = site.stored("history_y2018m02").split(".")[1]
    rows = site.rows("(SELECT itemid, clock, reading, ns FROM history)")

    restore(site, backup)
    with pytest.raises(psycopg.errors.UndefinedTable):
        site.rows()
    assert "init --adopt" in site.findings()
    assert (
        "would relink public.history 2018-01"
        in site.run("init", "--adopt", "--dry-run", code=1).text
    )
    adopted = site.run("init", "--adopt", code=1)
    for difference in ("it has 95 rows", "had 93", "columnar", "renamed to reading", "column note"):
        assert difference in adopted.out
    assert "2018-02: 2 tables have taken the place" in adopted.err
    assert latest in adopted.err

    site.run("init", "--adopt", "--relink", latest)
    assert site.rows() == rows
    site.sql(f"INSERT INTO history VALUES (4, {JANUARY}, 0, 0), (4, {FEBRUARY}, 0, 0)")
    site.run("verify")
    rows = site.rows()
    site.configure(keep_source="0 s")
    site.run("restore", "2018")
    assert site.rows() == rows


def test_a_successor_that_has_lost_a_column(clusters):
    site = clusters.site()
    site.archived(step=86400)
    backup = clusters.backup(site.primary, "backup")
    site.sql("ALTER TABLE history DROP ns")
    site.run("compact", "2018-01")
    rows = site.rows()

    restore(site, backup)
    assert "has no column ns" in site.run("init", "--adopt", code=1).err
    site.run("offline")
    site.sql("ALTER TABLE history DROP ns")
    site.run("init", "--adopt")
    site.run("online")
    assert site.rows() == rows
    site.run("verify")
