"""Foreign keys from a partition that is rewritten on the primary."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.refusals import assert_refused
from tests.support.site import JANUARY, eventually
from tests.support.tablespaces import add_tablespace, init_primary, without_archive

KEYS = """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid), convalidated,
                 conparentid <> 0, obj_description(oid)
          FROM pg_constraint WHERE contype = 'f' AND confrelid IN ('items'::regclass, 'units'::regclass)
          ORDER BY 1, 2"""
UNVALIDATED = "SELECT conname FROM pg_constraint WHERE NOT convalidated"
COPYING = "SELECT count(*) FROM pg_stat_progress_copy WHERE datname = current_database()"


def with_keys(site, on_delete):
    """Items 1 to 500 have a row each. `units` is partitioned, and is someone else's."""
    without_archive(site)
    site.history(months=["2018-01"], series=10)
    site.admin("""CREATE TABLE units (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE units_0 PARTITION OF units FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE units_1 PARTITION OF units FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO units VALUES (1); GRANT REFERENCES ON units TO app""")
    site.sql(f"""INSERT INTO history SELECT i, {JANUARY}, 0, 0 FROM generate_series(1, 500) AS i;
        CREATE TABLE items AS SELECT DISTINCT itemid FROM history;
        ALTER TABLE items ADD PRIMARY KEY (itemid);
        ALTER TABLE history ADD CONSTRAINT to_items FOREIGN KEY (itemid) REFERENCES items
                ON DELETE {on_delete},
            ADD unit int DEFAULT 1, ADD CONSTRAINT to_units FOREIGN KEY (unit) REFERENCES units DEFERRABLE;
        ALTER TABLE history_y2018m01 ADD CONSTRAINT loose FOREIGN KEY (ns) REFERENCES items NOT VALID;
        COMMENT ON CONSTRAINT loose ON history_y2018m01 IS 'most rows break it'""")
    site.configure(tablespace=add_tablespace(site, site.folder))


@pytest.mark.parametrize("on_delete", ["CASCADE", "RESTRICT"])
def test_referenced_rows_are_deleted_all_through_the_copy(site, on_delete):
    with_keys(site, on_delete)
    site.sql("INSERT INTO items VALUES (0); CREATE INDEX ON history (ns)")
    site.sql("DELETE FROM history WHERE ns BETWEEN 1 AND 500")
    site.configure(rate_limit="500 kB/s")
    init_primary(site)
    keys, stop, deleted = site.sql(KEYS), threading.Event(), []

    def delete():
        connection = site.connect()
        while not stop.wait(0.03) and (item := len(deleted) + 1) < 500:
            if on_delete == "RESTRICT":
                connection.execute("DELETE FROM history WHERE itemid = %s", [item])
            connection.execute("DELETE FROM items WHERE itemid = %s", [item])
            deleted.append(item)

    with ThreadPoolExecutor(1) as pool:
        deleting = pool.submit(delete)
        try:
            assert "caught up with" in site.run("cluster", "2018-01").out
        finally:
            stop.set()
        deleting.result()
    left = site.sql("SELECT itemid FROM history WHERE itemid <= 500 ORDER BY 1")
    assert left == [(item,) for item in range(len(deleted) + 1, 501)]
    assert (site.sql(KEYS), site.sql(UNVALIDATED)) == (keys, [("loose",)])
    with pytest.raises(psycopg.errors.ForeignKeyViolation, match="to_items"):
        site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        site.admin("DELETE FROM units")
    if on_delete == "CASCADE":
        site.sql("DELETE FROM items WHERE itemid = 500")
        assert site.sql("SELECT * FROM history WHERE itemid = 500") == []
    assert site.leftovers() == []


def test_neither_an_unfinished_copy_nor_a_kept_source_holds_a_referenced_row(site):
    with_keys(site, "NO ACTION")
    site.configure(rate_limit="10 kB/s", keep_source="1 day")
    init_primary(site)
    keys = site.sql(KEYS)
    delete = "DELETE FROM history WHERE itemid = {0}; DELETE FROM items WHERE itemid = {0}"
    process = site.spawn("cluster", "2018-01")
    eventually(lambda: site.value(COPYING, "postgres"))
    process.kill()
    process.wait()
    site.sql(delete.format(1))
    site.configure(rate_limit="1 GB/s")
    assert "the source is kept" in site.run("cluster", "2018-01").out
    site.sql(delete.format(2))
    site.run("restore", "2018-01")
    assert site.sql(KEYS) == keys

    # The procedure vouches only for our own copies, and without it nothing is attempted.
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not our copy"):
        site.sql("CALL archiver.carry_validity('history', 'history_y2018m01')", user="tool")
    site.admin("DROP PROCEDURE archiver.carry_validity")
    assert_refused(site, "cluster", "2018-01", saying="with a superuser's DSN")
