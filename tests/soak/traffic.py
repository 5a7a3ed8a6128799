"""An application that never stops, and does to a twin table all that it does to the real one."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import psycopg

TABLES = ("history", "twin")
# Rows are written and read this far back, which must be less than drop_after.
REACH = timedelta(days=8)
STABLE = 0  # the series whose rows are never changed, and never late
WAITING_FOR_US = """
    SELECT coalesce(extract(epoch FROM max(clock_timestamp() - waitstart)), 0)
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE NOT granted AND usename = 'app' AND EXISTS (
        SELECT FROM pg_stat_activity AS blocker
        WHERE blocker.pid = ANY (pg_blocking_pids(pg_locks.pid)) AND blocker.usename = 'tool')"""


class Traffic:
    """A statement may fail, or miss archived rows, only while something is `excusing` it."""

    def __init__(self, site, clock, seed):
        self.site, self.clock, self.seed = site, clock, seed
        self.counts = Counter()
        self.in_doubt = set()  # rows whose COMMIT was cut off, which is not atomic across servers
        self.longest_wait = 0.0
        self.slow_reads = threading.Event()
        self._ids = itertools.count(10**6)
        self._excuses, self._excused_at = Counter(), {}
        self._stop = threading.Event()
        self._tasks = []

    @contextmanager
    def running(self):
        steps = [(self._write, series) for series in (1, 2)]
        steps += [(self._read, n) for n in range(2)]
        with ThreadPoolExecutor(len(steps) + 1) as pool:
            self._tasks = [pool.submit(self._repeat, *step) for step in steps]
            self._tasks.append(pool.submit(self._repeat, self._watch_locks, 0, "postgres"))
            try:
                yield
            finally:
                self._stop.set()
        self.raise_failure()

    def raise_failure(self):
        for task in self._tasks:
            if task.done():
                task.result()

    @contextmanager
    def excusing(self, reason):
        self._excuses[reason] += 1
        try:
            yield
        finally:
            self._excused_at[reason] = time.monotonic()
            self._excuses[reason] -= 1

    def _was(self, reason, since):
        return self._excuses[reason] or self._excused_at.get(reason, 0) >= since

    def _repeat(self, step, number, user="app"):
        rng = random.Random(f"{self.seed} {step.__name__} {number}")
        with self.site.primary.connect(self.site.database, user) as connection:
            connection.prepare_threshold = None  # a migration would invalidate them
            while not self._stop.wait(0.02):
                started = time.monotonic()
                try:
                    step(connection, rng, number)
                except (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected):
                    self.counts["retried"] += 1
                except (psycopg.Error, AssertionError):
                    if not self._was("outage", started):
                        raise
                    self.counts["refused in an outage"] += 1

    def _write(self, connection, rng, series):
        now, kind = self.clock.now(), rng.choice(["now", "now", "late", "update", "delete"])
        at = now - REACH * rng.random() if kind == "late" else now
        if kind in ("now", "late"):
            row, series = next(self._ids), rng.choice([STABLE, series]) if at == now else series
            statement = (
                f"INSERT INTO {{}} (id, series, at, value) VALUES ({row}, {series}, '{at}', 0)"
            )
        else:
            found = connection.execute(
                "SELECT id, at FROM twin WHERE series = %s AND at >= %s ORDER BY at LIMIT 1",
                [series, now - REACH * rng.random()],
            ).fetchone()
            if found is None or found[0] in self.in_doubt:
                return
            row, at = found
            verb = "UPDATE {} SET value = value + 1" if kind == "update" else "DELETE FROM {}"
            statement = f"{verb} WHERE series = {series} AND at = '{at}' AND id = {row}"
        with connection.transaction():
            for table in TABLES:
                count = connection.execute(statement.format(table)).rowcount
                assert count == 1, f"{count} rows: {statement.format(table)}"
            self.in_doubt.add(row)
        self.in_doubt.discard(row)
        self.counts["writes"] += 1

    def _read(self, connection, rng, _):
        now = self.clock.now()
        if self.slow_reads.is_set():
            recent = f"at BETWEEN '{now - timedelta(days=1)}' AND '{now}'"
            seconds = rng.uniform(1.2, 1.5)
            connection.execute(f"SELECT count(*), pg_sleep({seconds}) FROM history WHERE {recent}")
        settled = (
            f"series = {STABLE} AND at BETWEEN '{now - REACH}' AND '{now - timedelta(days=2)}'"
        )
        ours, twins = (
            connection.execute(f"SELECT count(*), sum(id) FROM {table} WHERE {settled}").fetchone()
            for table in TABLES
        )
        assert ours == twins, f"read {ours}, and from the twin {twins}: {settled}"
        self.counts["reads"] += 1

    def _watch_locks(self, connection, *_):
        waited = float(connection.execute(WAITING_FOR_US).fetchone()[0])
        # Behind a migration, a statement has been waiting for more than us.
        if not self._was("migration", time.monotonic() - waited - 0.1):
            self.longest_wait = max(self.longest_wait, waited)
