"""Host metrics and what dashboards ask of them: the Time Series Benchmark Suite's cpu-only case.

Each query is a function of a random generator, which picks its hosts and its start.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

START = datetime(2016, 1, 1, tzinfo=UTC)
METRICS = [f"m{n}" for n in range(10)]


@dataclass(frozen=True)
class Metrics:
    """A reading of each host every `step` seconds, in the first `days` of January 2016."""

    hosts: int = 100
    days: int = 3
    step: int = 10
    partitioned: bool = True

    def load(self, connection):
        percent = (
            "round(50 + 45 * sin(t / (300.0::float8 + 37 * {0}) + h * 11 + {0})"
            " + hashint8(h * 10000000::bigint + t * 10 + {0}) % 3)"
        )
        partitioning = """PARTITION BY RANGE (time);
            CREATE TABLE cpu_y2016m01 PARTITION OF cpu FOR VALUES FROM ('2016-01-01') TO ('2016-02-01');
            CREATE TABLE cpu_y2016m02 PARTITION OF cpu FOR VALUES FROM ('2016-02-01') TO ('2016-03-01')"""
        connection.execute(f"""
            CREATE TABLE hosts (id serial PRIMARY KEY, name text UNIQUE NOT NULL);
            INSERT INTO hosts (name) SELECT 'host' || n FROM generate_series(1, {self.hosts}) AS n;
            CREATE TABLE cpu (time timestamptz, host integer, {" float8, ".join(METRICS)} float8, extra jsonb)
            {partitioning if self.partitioned else ""};
            CREATE INDEX ON cpu (host, time DESC);
            CREATE INDEX ON cpu (time DESC);
            INSERT INTO cpu
            SELECT timestamptz '{START}' + t * interval '{self.step} s', h, {", ".join(map(percent.format, range(10)))}
            FROM generate_series(0, {self.days * 86400 // self.step - 1}) AS t,
                 LATERAL generate_series(t * 0 + 1, {self.hosts}) AS h""")  # time is the outer loop
        connection.execute("VACUUM ANALYZE hosts, cpu")


def _hosts(random, count):
    names = ", ".join(f"'host{n}'" for n in random.sample(range(1, 101), count))
    return f"host IN (SELECT id FROM hosts WHERE name IN ({names}))"


def _ids(random, count):
    return f"host IN ({', '.join(map(str, random.sample(range(1, 101), count)))})"


def _hours(random, hours):
    start = START + timedelta(minutes=random.randrange(int((72 - hours) * 60)))
    return f"time >= '{start}' AND time < '{start + timedelta(hours=hours)}'"


def _peaks(hosts, hours, metrics=1, unit="minute", choose=_hosts):
    peaks = ", ".join(f"max({metric})" for metric in METRICS[:metrics])
    return lambda r: (
        f"SELECT date_trunc('{unit}', time), {peaks} FROM cpu"
        f" WHERE {choose(r, hosts)} AND {_hours(r, hours)} GROUP BY 1 ORDER BY 1"
    )


BY_HOST = {
    "1 host, 1 hour": _peaks(1, 1),
    "1 host, 12 hours": _peaks(1, 12),
    "8 hosts, 1 hour": _peaks(8, 1, 5),
    "8 hosts, 8 hours": _peaks(8, 8, 10, "hour"),
    "1 host over a threshold": lambda r: (
        f"SELECT * FROM cpu WHERE m0 > 90 AND {_hosts(r, 1)} AND {_hours(r, 12)}"
    ),
}
ALL_HOSTS = {
    "All hosts over a threshold": lambda r: f"SELECT * FROM cpu WHERE m0 > 90 AND {_hours(r, 12)}",
    "All hosts, hourly means": lambda r: (
        f"SELECT date_trunc('hour', time), host, avg(m0) FROM cpu WHERE {_hours(r, 12)} GROUP BY 1, 2"
    ),
}
LATEST = {
    "Last row of each host": lambda _: (
        "SELECT * FROM hosts h,"
        " LATERAL (SELECT * FROM cpu WHERE host = h.id ORDER BY time DESC LIMIT 1) c"
    ),
    "`max(time)`": lambda _: "SELECT max(time) FROM cpu",
    "`ORDER BY time DESC LIMIT 50`": lambda _: "SELECT * FROM cpu ORDER BY time DESC LIMIT 50",
}
OTHERS = {
    "Last row of each host, all archived": LATEST["Last row of each host"],
    "Last five minutes before a time": lambda _: (
        "SELECT date_trunc('minute', time), max(m0) FROM cpu WHERE time < '2016-01-03 19:16+00'"
        " GROUP BY 1 ORDER BY 1 DESC LIMIT 5"
    ),
    "`min(time)`": lambda _: "SELECT min(time) FROM cpu",
    "8 hosts by id, 1 hour": _peaks(8, 1, 5, choose=_ids),
    "All hosts, 5 minutes": lambda r: f"SELECT * FROM cpu WHERE {_hours(r, 1 / 12)}",
    "A page of 100 rows of 1 host": lambda r: (
        f"SELECT * FROM cpu WHERE {_ids(r, 1)} AND {_hours(r, 24)} ORDER BY time LIMIT 100"
    ),
    "Means by name, 11 hosts by pattern": lambda r: (
        "SELECT name, avg(m3) FROM cpu JOIN hosts ON id = host"
        f" WHERE name LIKE 'host{r.randrange(2, 10)}%' AND {_hours(r, 6)} GROUP BY 1"
    ),
    "A rare value, at any time": lambda _: "SELECT time, host FROM cpu WHERE m0 > 96 AND m1 > 96",
    "`count(*)`": lambda _: "SELECT count(*) FROM cpu",
}
