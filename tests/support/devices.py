"""A table `history` whose rows refer to `items`, beside a twin of both that is never archived."""

import psycopg

from tests.support.site import FEBRUARY, JANUARY

COLUMNS = "itemid bigint NOT NULL, clock int NOT NULL, room int, maker text, ns int, owner int"
KEYS = """
    ADD CONSTRAINT to_items FOREIGN KEY (itemid) REFERENCES {0}items ON DELETE CASCADE ON UPDATE CASCADE,
    ADD CONSTRAINT to_rooms FOREIGN KEY (room) REFERENCES {0}rooms ON DELETE SET NULL,
    ADD CONSTRAINT to_owners FOREIGN KEY (owner) REFERENCES {0}owners ON DELETE RESTRICT,
    ADD CONSTRAINT to_makers FOREIGN KEY (maker, ns) REFERENCES {0}makers DEFERRABLE INITIALLY DEFERRED"""


def create(site):
    """January and February 2018. Item, room and owner 9 and maker 'old' are only in January."""
    site.sql("CREATE SCHEMA twin")
    for schema in ("", "twin."):
        site.sql(f"""
            CREATE TABLE {schema}items (id integer PRIMARY KEY, note text);
            CREATE TABLE {schema}rooms (id integer PRIMARY KEY);
            CREATE TABLE {schema}owners (id integer PRIMARY KEY);
            CREATE TABLE {schema}makers (name varchar(9), n integer, PRIMARY KEY (name, n));
            INSERT INTO {schema}items SELECT generate_series(1, 9);
            INSERT INTO {schema}rooms SELECT generate_series(1, 9);
            INSERT INTO {schema}owners VALUES (1), (9);
            INSERT INTO {schema}makers VALUES ('old', 1), ('it''s', 1), ('unused', 1);
            CREATE TABLE {schema}history ({COLUMNS}, PRIMARY KEY (itemid, clock)) PARTITION BY RANGE (clock);
            CREATE TABLE {schema}history_y2018m01 PARTITION OF {schema}history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
            CREATE TABLE {schema}history_y2018m02 PARTITION OF {schema}history FOR VALUES FROM ({FEBRUARY}) TO ({FEBRUARY + 28 * 86400});
            ALTER TABLE {schema}history {KEYS.format(schema)};
            COMMENT ON CONSTRAINT to_items ON {schema}history IS 'whose';
            INSERT INTO {schema}history
            SELECT i, t, i, CASE i WHEN 9 THEN 'old' ELSE 'it''s' END, 1, CASE i WHEN 9 THEN 9 END
            FROM generate_series(1, 9) AS i, generate_series({JANUARY}, {FEBRUARY + 86400}, 86400) AS t
            WHERE i < 9 OR t < {FEBRUARY}""")


def outcome(site, schema, statements):
    """The SQLSTATE of some statements in one transaction, or None."""
    with site.primary.connect(site.database, "app") as connection:
        connection.execute(f"SET search_path = {schema}")
        try:
            connection.execute(statements)
        except psycopg.Error as error:
            return error.sqlstate, str(error)
    return None, ""


def on_both(site, statements, expected=None):
    """Run statements on the table and on its twin, and require the same outcome and rows."""
    assert outcome(site, "twin", statements)[0] == expected
    found, message = outcome(site, "public", statements)
    assert found == expected, message
    assert site.rows() == site.rows("twin.history")
