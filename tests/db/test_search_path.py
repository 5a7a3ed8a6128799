"""Functions in indexes and checks that use names without a schema."""

import pytest
from psycopg.errors import CheckViolation

from tests.support.site import JANUARY, day

FUNCTIONS = """
    CREATE EXTENSION unaccent;
    CREATE FUNCTION plain(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT unaccent($1)';
    CREATE FUNCTION is_plain(note text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN plain(note) = note; END'"""
USES = """
    ALTER TABLE history ADD note text NOT NULL DEFAULT 'ok', ADD CHECK (is_plain(note));
    CREATE INDEX ON history (plain(note))"""


def test_the_whole_life_of_such_a_table(site, layout):
    site.history()
    site.sql(FUNCTIONS + ";" + USES)
    site.on_archive(FUNCTIONS)
    site.configure(layout=layout)
    site.init()
    schema = site.dump("--table=history_y2018m01")
    site.night(day("2018-02-15"))
    assert "2018-05" in site.tiers()
    site.run("move", "2018-01")
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0, 'late')")
    with pytest.raises(CheckViolation):
        site.sql(f"INSERT INTO history VALUES (2, {JANUARY}, 0, 0, U&'l\\00E4te')")
    with pytest.raises(CheckViolation):  # which only the archive can find
        site.sql("ALTER TABLE history ADD CHECK (plain(note) <> 'late')")
    before = site.rows()
    site.run("verify")
    site.run("restore", "2018-01")
    assert (site.rows(), site.dump("--table=history_y2018m01")) == (before, schema)
    assert site.leftovers() == []


def test_a_schema_is_searched_only_if_no_stranger_can_write_to_it(site):
    site.sql(f"""{FUNCTIONS};
        CREATE TABLE history AS SELECT 1 AS itemid, {JANUARY} + n AS clock FROM generate_series(0, 9) n;
        {USES}""")
    site.init()
    before = site.rows()

    def assert_not_searched():
        error = site.run("partition", "history", "--key", "clock", code=1).err
        assert "unaccent(text) does not exist" in error
        assert "ALTER FUNCTION" in error

    site.sql("GRANT CREATE ON SCHEMA public TO PUBLIC")
    assert_not_searched()
    site.sql("CREATE FUNCTION theirs() RETURNS integer RETURN 1", user="visitor")
    site.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert_not_searched()
    site.sql("DROP FUNCTION theirs", user="visitor")
    site.run("partition", "history", "--key", "clock")
    assert site.rows() == before


def test_what_would_fail_the_link_fails_the_move(site):
    site.history()
    site.sql(f"""{FUNCTIONS};
        ALTER TABLE history ADD ok boolean GENERATED ALWAYS AS (is_plain(ns::text)) STORED""")
    site.on_archive(FUNCTIONS)
    site.init()
    assert "ALTER FUNCTION" in site.run("move", "2018-01", code=1).err
    site.on_archive("ALTER FUNCTION is_plain SET search_path = public")
    site.run("move", "2018-01")
    assert site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0) RETURNING ok") == [(True,)]
