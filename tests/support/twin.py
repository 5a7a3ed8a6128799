"""An archived table beside its twin, which is never archived, for holding them to the twin rule."""

import psycopg

from tests.support.site import FEBRUARY, JANUARY, MARCH

# The twin lives in a schema of its own, with types of its own, so a statement serves both as it is.
SETUP = f"""
    CREATE TYPE state AS ENUM ('on', 'off');
    CREATE TABLE history (itemid bigint NOT NULL, clock int NOT NULL, value float8 NOT NULL,
        ns int NOT NULL, note varchar(8), price numeric(6, 2), s state) PARTITION BY RANGE (clock);
    CREATE INDEX ON history (itemid, clock);
    CREATE TABLE history_y2018m01 PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY});
    CREATE TABLE history_y2018m02 PARTITION OF history FOR VALUES FROM ({FEBRUARY}) TO ({MARCH});
    INSERT INTO history
    SELECT 10000 + n % 3, start + n * 3600, n / 7.0 - (start = {JANUARY})::int, n,
           CASE WHEN start = {FEBRUARY} THEN 'hot' WHEN n % 2 = 0 THEN 'archived' END, n / 8.0,
           (ARRAY['on', 'off']::state[])[n % 3]
    FROM unnest(ARRAY[{JANUARY}, {FEBRUARY}]) AS start, generate_series(0, 59) AS n
"""
READ = "SELECT to_jsonb(h)::text FROM history AS h ORDER BY 1"


class Twins:
    """January is archived. Only its rows have a negative value, a NULL note or one over 3 long."""

    def __init__(self, site, layout, setup=""):
        self.site, self.table, self.twin = site, site.connect(), site.connect()
        self.twin.execute("CREATE SCHEMA twin; SET search_path = twin")
        for connection in (self.table, self.twin):
            connection.execute(SETUP + ";" + setup)
        site.configure(layout=layout, premake=0)
        site.init(*(["--move-keys"] if "PRIMARY KEY" in setup else []))
        site.run("move", "2018-01")

    def without_event_trigger(self):
        self.site.admin("ALTER EVENT TRIGGER archiver_follow DISABLE")

    def both(self, statement):
        """It must give the same on both: the same result, or an error of the same kind."""
        ours, theirs = _outcome(self.table, statement), _outcome(self.twin, statement)
        if isinstance(theirs, psycopg.Error):
            assert type(ours) is type(theirs), f"{statement}: {ours!r}, but {theirs!r}"
        else:
            assert ours == theirs, f"{statement}: {ours}"
        return ours

    def attempt(self, statement):
        """It must give what it gives on the twin, or fail. Returns its error, if it did."""
        if isinstance(ours := _outcome(self.table, statement), psycopg.Error):
            return ours
        assert ours == _outcome(self.twin, statement), statement
        return None

    def agree(self):
        assert isinstance(self.both(READ), list)


def _outcome(connection, statement):
    try:
        cursor = connection.execute(statement)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else cursor.rowcount
    except psycopg.Error as error:
        if connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            connection.execute("ROLLBACK")
        return error
