"""Moving the keys of a table with more partitions than one transaction can take."""

import psycopg
import pytest

from archiver.sandbox import history
from tests.support.application import Application
from tests.support.site import JANUARY

DAY = 86400
INDEX_FILES = "SELECT relname, relfilenode FROM pg_class WHERE relname ~ '^d[0-9]+_pkey' ORDER BY 1"


def daily(site, days):
    site.sql(f"""CREATE TABLE history ({history.COLUMNS}, PRIMARY KEY (itemid, clock, ns))
                 PARTITION BY RANGE (clock)""")
    starts = enumerate(range(JANUARY, JANUARY + days * DAY, DAY))
    create = "CREATE TABLE d{} PARTITION OF history FOR VALUES FROM ({}) TO ({});"
    site.sql("".join(create.format(n, start, start + DAY) for n, start in starts))
    site.sql(f"INSERT INTO history VALUES (10000, {JANUARY}, 0, 0)")
    site.init()


@pytest.mark.thorough
def test_two_years_of_days_at_the_default_budget(site):
    daily(site, 730)
    files, writer = site.sql(INDEX_FILES), site.connect()
    assert "moved history_pkey" in site.run("init", "--move-keys").out
    assert site.sql(INDEX_FILES) == files
    assert (
        site.value("SELECT count(*) FROM pg_inherits WHERE inhparent = 'history'::regclass") == 730
    )
    with pytest.raises(psycopg.errors.UniqueViolation):
        writer.execute(f"INSERT INTO history VALUES (10000, {JANUARY}, 0, 0)")
    assert site.leftovers() == []


def test_down_and_up_under_writers_and_after_a_kill(site, network):
    daily(site, 70)
    site.sql(f"""CREATE TABLE history_default PARTITION OF history DEFAULT;
        INSERT INTO history SELECT 10000, {JANUARY} - 10 * 365 * {DAY}, 0, i FROM generate_series(1, 30000) i;
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER t BEFORE INSERT ON history FOR EACH ROW EXECUTE FUNCTION f();
        ALTER TABLE history ADD CHECK (ns >= 0); CREATE INDEX ON history USING brin (clock)""")
    site.configure(premake=0, drop_after="5 years")
    schema, application = site.dump("--schema=public"), Application(site, unique=True)
    with application.running():
        network.at(b"archiver_group_", b"d40", do=lambda: (process.kill(), process.wait()))
        process = site.spawn("init", "--move-keys")
        assert process.wait(60) < 0
        assert "would ungroup" in site.run("run", "--dry-run").out
        site.run("init", "--move-keys")
        site.run("init", "--restore-keys")
    assert application.longest_lock_wait < 0.25
    assert site.dump("--schema=public") == schema
    assert site.leftovers() == []
