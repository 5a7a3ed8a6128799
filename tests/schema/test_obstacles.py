"""Each obstacle gets one clear message, and changes nothing."""

import pytest

from tests.support.refusals import assert_refused
from tests.support.site import FEBRUARY, JANUARY

TRIGGER_FUNCTION = (
    "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
)


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ("ALTER TABLE history ADD PRIMARY KEY (itemid, clock)", "init --move-keys"),
        (
            "CREATE TABLE items AS SELECT DISTINCT itemid FROM history; ALTER TABLE items ADD UNIQUE (itemid);"
            " ALTER TABLE history ADD CONSTRAINT to_items FOREIGN KEY (itemid) REFERENCES items (itemid)",
            "foreign key to_items",
        ),
        (
            "ALTER TABLE history ADD UNIQUE (itemid, clock); CREATE TABLE alerts (i bigint, c int, CONSTRAINT alerts_fk"
            " FOREIGN KEY (i, c) REFERENCES history (itemid, clock) ON DELETE CASCADE)",
            "constraint alerts_fk references it",
        ),
        (
            TRIGGER_FUNCTION
            + "CREATE CONSTRAINT TRIGGER t AFTER INSERT ON history FOR EACH ROW EXECUTE FUNCTION f()",
            "constraint trigger t",
        ),
        (
            TRIGGER_FUNCTION
            + "CREATE TRIGGER t AFTER INSERT ON history REFERENCING NEW TABLE n EXECUTE FUNCTION f()",
            "transition table",
        ),
        ("CREATE VIEW v AS TABLE history_y2018m01", "view public.v depends"),
        (
            "CREATE FUNCTION g() RETURNS bigint RETURN (SELECT count(*) FROM history_y2018m01)",
            "function public.g() depends",
        ),
        ("CREATE STATISTICS s ON itemid, ns FROM history_y2018m01", "statistics object s"),
        ("CREATE PUBLICATION p FOR TABLE history", "allow_published"),
        ("CREATE PUBLICATION p FOR TABLE history_y2018m01", "publication p names it"),
        ("CREATE PUBLICATION p FOR ALL TABLES", "FOR ALL TABLES"),
        ("ALTER TABLE history_y2018m01 ENABLE ROW LEVEL SECURITY", "row security of its own"),
        ("ALTER TABLE history ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "BYPASSRLS"),
        ("ALTER TABLE history ADD r regclass[]", "type regclass"),
        ("ALTER TABLE history ADD r aclitem", "type aclitem"),
        (
            "CREATE EXTENSION hstore; ALTER TABLE history ADD h hstore",
            "lacks the type public.hstore",
        ),
        (
            "CREATE FUNCTION ok(int) RETURNS bool RETURN true; ALTER TABLE history ADD CHECK (ok(ns))",
            "public.ok(integer) does not exist",
        ),
        ("ALTER TABLE history_y2018m01 OWNER TO visitor", "GRANT visitor"),
        (
            f"DROP TABLE history_y2018m01; CREATE TABLE sub PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY})"
            " PARTITION BY HASH (itemid)",
            "sub-partitioned",
        ),
    ],
)
def test_what_cannot_be_kept(site, change, saying):
    site.history()
    site.init()
    site.admin(change)
    assert "hint:" in assert_refused(site, "move", "2018-01", saying=saying).err
    assert site.leftovers() == []


def test_a_published_table_moves_when_allowed(site):
    site.history()
    site.sql("CREATE PUBLICATION p FOR TABLE history")
    site.configure(allow_published=True)
    site.init()
    site.run("move", "2018-01")
    assert site.tiers()["2018-01"] == "archived"


def test_a_series_too_wide_to_index(site, layout):
    site.history()
    site.sql(
        "ALTER TABLE history ADD note text; UPDATE history SET note = repeat('x', itemid::int - 8000)"
    )
    site.configure(order_by=["note", "clock"], layout=layout)
    site.init()
    assert_refused(site, "move", "2018-01", saying="too wide to index")
    site.sql("UPDATE history SET note = left(note, 2000)")
    site.run("move", "2018-01")
