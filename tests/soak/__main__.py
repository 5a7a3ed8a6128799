"""Simulated nights over a table in constant use, with migrations and outages of the archive.

The days pass at a fixed pace and end today, so a slow run misses nights, as a real one might.
"""

import io
import random
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta

import click
import psycopg

from archiver import config_file
from archiver.cli.terminal import Terminal
from archiver.commands.partition import partition
from archiver.commands.run import run
from archiver.db import Context
from archiver.sandbox import programs
from archiver.sandbox.pair import pair
from tests.soak.traffic import REACH, STABLE, TABLES, Traffic
from tests.support.site import SERVER_SETTINGS, open_site

SECONDS_A_DAY = 6
DROP_AFTER = timedelta(days=11)
MIGRATIONS = (
    "ADD c{n} integer NOT NULL DEFAULT {n}",
    "RENAME c{n} TO d{n}",
    "ADD CONSTRAINT k{n} CHECK (value >= 0)",
    "DROP d{n}",
)


class Clock:
    def __init__(self, seconds):
        self._end = time.monotonic() + seconds

    @property
    def is_over(self):
        return time.monotonic() >= self._end

    def now(self):
        left = max(0, self._end - time.monotonic())
        return datetime.now(UTC) - timedelta(days=left / SECONDS_A_DAY)


class Soak:
    def __init__(self, site, seconds, seed):
        self.site, self.rng, self.migrations = site, random.Random(seed), 0
        self.clock = Clock(seconds)
        self.first_time = self.clock.now() - REACH
        self.traffic = Traffic(site, self.clock, seed)

    def set_up(self, layout):
        site, now = self.site, self.clock.now()
        for table in TABLES:
            site.sql(f"""
                CREATE TABLE {table} (id bigint NOT NULL, series integer NOT NULL,
                    at timestamptz NOT NULL, value float8 NOT NULL, PRIMARY KEY (series, at, id));
                INSERT INTO {table} SELECT row_number() OVER (), series, at, 0
                FROM generate_series({STABLE}, 2) AS series,
                     generate_series(timestamptz '{self.first_time}', '{now}', '10 minutes') AS at""")
        site.settings["primary"]["lock_patience"] = "3 s"
        site.settings["archives"]["cold"]["compsize"] = "no-such-program"
        site.configure(interval="day", premake=3, layout=layout, keep_trash="2 days")
        site.configure(cluster_after="2 days", archive_after="4 days")
        site.configure(drop_after=f"{DROP_AFTER.days} days")
        site.init()

    def simulated(self, command):
        """Call a command at the simulated time. Returns its exit code and what it printed."""
        self.site.write_config()
        context = Context(config_file.load(self.site.path), Terminal(), self.clock.now())
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(out), context:
            return command(context), out.getvalue()

    def convert(self):
        self.simulated(lambda c: partition(c, "history", "at", {}, dry_run=False, abort=False))
        self.site.sql("DROP TABLE history_unpartitioned")
        self.site.init("--move-keys")

    def night(self, kind, *, may_fail=False):
        date, started = self.clock.now(), time.monotonic()
        code, output = self.simulated(run)
        errors = [line for line in output.splitlines() if line.startswith("error:")]
        print(f"{date:%Y-%m-%d} {kind}: {time.monotonic() - started:.1f} s", *errors, sep="\n  ")
        self.traffic.raise_failure()
        assert code == 0 or may_fail, output
        return output

    def plain(self):
        self.night("plain night")

    def missed(self):
        time.sleep(SECONDS_A_DAY)

    def busy(self):
        self.traffic.slow_reads.set()
        time.sleep(0.5)
        with ThreadPoolExecutor(1) as pool:  # they end with the day, if the run has not
            night = pool.submit(self.night, "overlapping reads", may_fail=True)
            wait([night], timeout=SECONDS_A_DAY * 1.5)
            self.traffic.slow_reads.clear()
            night.result()

    def migration(self):
        self.beside(self._migrate, lambda: self.night("migration", may_fail=True))

    def outage(self):
        with self.traffic.excusing("outage"):
            self.beside(self.site.archive.stop, lambda: self.night("outage", may_fail=True))
            self.site.run("offline", "--if-down")
            self.night("offline", may_fail=True)
            self.site.archive.start()
            self.site.run("online", "--if-up")
            assert "offline" not in self.site.tiers().values()

    def beside(self, event, work):
        """Let an event strike at some point during the work."""
        with ThreadPoolExecutor(1) as pool:
            struck = pool.submit(lambda: (time.sleep(self.rng.uniform(0, 2)), event()))
            work()
            struck.result()

    def _migrate(self):
        n, step = divmod(self.migrations, len(MIGRATIONS))
        change = "".join(f"ALTER TABLE {t} {MIGRATIONS[step].format(n=n)};" for t in TABLES)
        with self.traffic.excusing("migration"):
            for _ in range(20):
                try:
                    self.site.sql(f"SET lock_timeout = '500 ms'; {change}")
                except psycopg.errors.LockNotAvailable:
                    continue
                self.migrations += 1
                return
        raise AssertionError(f"never got the locks for {change}")

    def nights(self):
        while not self.clock.is_over:
            kinds = [self.plain, self.busy, self.migration, self.outage, self.missed]
            for kind in self.rng.sample(kinds, len(kinds)):
                kind()
                if self.clock.is_over:
                    break
        self.night("last night")

    def judge(self):
        site, traffic = self.site, self.traffic
        days = [p for p in site.partitions().values() if not p["period"].startswith("catch-all")]
        oldest = min(datetime.fromisoformat(p["start"]) for p in days if p["tier"] != "trash")
        assert oldest <= max(self.first_time, datetime.now(UTC) - DROP_AFTER), "dropped too much"
        certain = f"id <> ALL ('{{{','.join(map(str, traffic.in_doubt))}}}')"
        rows = site.rows(f"(SELECT * FROM history WHERE {certain})")
        assert rows == site.rows(f"(SELECT * FROM twin WHERE at >= '{oldest}' AND {certain})")
        print(site.run("check").out)
        site.run("verify")
        assert site.leftovers() == []
        counts = ", ".join(f"{count:,} {what}" for what, count in traffic.counts.items())
        print(
            f"{len(rows):,} rows equal the twin's, with {len(traffic.in_doubt)} left out in doubt"
        )
        print(f"{counts}, {self.migrations} migrations")
        print(f"the longest wait for our locks was {traffic.longest_wait * 1000:.0f} ms")
        assert traffic.longest_wait < 0.25


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(min=0.1), default=5, show_default=True)
@click.option("--layout", type=click.Choice(["rows", "columnar"]), default="rows")
@click.option("--seed", type=int, default=0, help="For the order of events and the traffic.")
def main(minutes, layout, seed):
    with (
        pair(programs.postgresql(), compress=False, **SERVER_SETTINGS) as servers,
        open_site(servers.primary, servers.archive) as site,
    ):
        soak = Soak(site, minutes * 60, seed)
        soak.set_up(layout)
        with soak.traffic.running():
            soak.convert()
            soak.nights()
        soak.judge()


main()
