"""The months that are measured. Each is January 2018 of a table called history."""

from dataclasses import dataclass

from archiver.sandbox import history
from tests.support.site import FEBRUARY, JANUARY, MARCH, readings_query

EPOCH_BOUNDS = (JANUARY, FEBRUARY, MARCH)
ZABBIX = "itemid bigint NOT NULL, clock integer NOT NULL, value {} NOT NULL, ns integer NOT NULL"


@dataclass(frozen=True)
class Shape:
    name: str
    series: int
    step: int = 60
    columns: str = history.COLUMNS
    values: str = "*"  # over the reference readings
    bounds: tuple = EPOCH_BOUNDS
    indexed: bool = True
    shuffled: bool = False  # the rows lie on disk in no order

    @property
    def condition(self):
        return f"clock >= '{self.bounds[0]}' AND clock < '{self.bounds[1]}'"

    def load(self, connection):
        january, february, march = self.bounds
        connection.execute(f"""
            CREATE TABLE history ({self.columns}) PARTITION BY RANGE (clock);
            CREATE TABLE history_y2018m01 PARTITION OF history FOR VALUES FROM ('{january}') TO ('{february}');
            CREATE TABLE history_y2018m02 PARTITION OF history FOR VALUES FROM ('{february}') TO ('{march}')""")
        if self.indexed:
            connection.execute("CREATE INDEX ON history (itemid, clock)")
        readings = readings_query(JANUARY, FEBRUARY, self.step, self.series)
        connection.execute(
            f"INSERT INTO history SELECT {self.values} FROM ({readings}) AS r (itemid, clock, value, ns)"
            + (" ORDER BY r.ns" if self.shuffled else "")
        )
        connection.execute("VACUUM ANALYZE history")


REFERENCE = Shape("reference month", 250)
TEN_TIMES = Shape("ten times the series", 2500, indexed=False)
_PERCENTS = [
    f"round(50 + 45 * sin(clock / (3e4::float8 + 3700 * {n}) + itemid) + (ns >> {n}) % 3)"
    for n in range(10)
]
DASHBOARD = Shape(
    "the dashboard's ten metrics",
    100,
    103,
    f"clock timestamptz, itemid integer, {', '.join(f'm{n} float8' for n in range(10))}, extra jsonb",
    f"to_timestamp(clock), itemid, {', '.join(_PERCENTS)}",
    ("2018-01-01", "2018-02-01", "2018-03-01"),
)
OTHERS = [
    Shape("10,000 rows", 10, 2678),
    Shape("100,000 series", 100_000, 86400),
    Shape(
        "numeric values",
        70,
        columns=ZABBIX.format("numeric"),
        values="itemid, clock, value::numeric, ns",
    ),
    Shape(
        "timestamptz, text series",
        70,
        columns="itemid text NOT NULL, clock timestamptz NOT NULL, value float8",
        values="'plant-7/sensor-' || itemid, to_timestamp(clock), value",
        bounds=("2018-01-01", "2018-02-01", "2018-03-01"),
    ),
    Shape(
        "wide text (1 kB)",
        40,
        600,
        ZABBIX.format("text"),
        "itemid, clock, (SELECT string_agg('step ' || i || ' ok at ' || clock + i || ',"
        " id ' || left(md5((ns + i)::text), 8), '; ')"
        " FROM generate_series(1, 26) i), ns",
    ),
    Shape(
        "times with 5 s of jitter",
        70,
        values=f"itemid, least(clock + ns % 5, {FEBRUARY - 1}), value, ns",
    ),
    Shape(
        "Zabbix history_uint",
        70,
        columns=ZABBIX.format("numeric(20)"),
        values="itemid, clock, round(abs(value) * 100), ns",
    ),
    Shape(
        "Zabbix history_text",
        35,
        columns=ZABBIX.format("text"),
        values="itemid, clock, 'Linux host' || itemid || ' 6.1.0-amd64, load ' || value, ns",
    ),
]
# Shapes that try a move's choice of route, and say nothing new about sizes.
MOVED_ONLY = [
    DASHBOARD,
    Shape("10,000 series", 10_000, 8640),
    Shape("one series", 1, 1),
    Shape("rows in no order", 70, shuffled=True),
]
CONTRASTING = [OTHERS[1], OTHERS[4], DASHBOARD]
