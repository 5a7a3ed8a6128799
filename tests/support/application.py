"""An application that reads and writes January through the parent, and keeps a shadow of it."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from tests.support.site import JANUARY, eventually

WRITERS = (1, 2)  # each has a series of its own, below those that are loaded
LOADED = "SELECT count(*), sum(ns) FROM history WHERE itemid >= 10000"


class Application:
    """`outages` tolerates failed statements, as long as each took effect whole or not at all."""

    def __init__(self, site, *, unique=False, outages=False, seed=0):
        self.site, self.unique, self.outages, self.seed = site, unique, outages, seed
        self.loaded = site.sql(LOADED)
        self.shadows = {series: self._rows(site.sql, series) for series in WRITERS}
        self.statements = 0
        self.longest_lock_wait = 0.0
        self._stop = threading.Event()

    @contextmanager
    def running(self):
        self._stop.clear()
        with ThreadPoolExecutor(4) as pool:
            tasks = [pool.submit(self._write, series) for series in WRITERS]
            tasks += [pool.submit(self._read), pool.submit(self._watch_locks)]
            try:
                self.await_progress(tasks)
                yield self
                self.await_progress(tasks)
            finally:
                self._stop.set()
                for task in tasks:
                    task.result()
        self.compare()

    def await_progress(self, tasks):
        enough = self.statements + 10
        eventually(lambda: self.statements >= enough or any(task.done() for task in tasks))

    def compare(self):
        assert self.site.sql(LOADED) == self.loaded
        for series, shadow in self.shadows.items():
            assert self._rows(self.site.sql, series) == shadow

    def _rows(self, execute, series):
        return Counter(execute(f"SELECT clock, value, ns FROM history WHERE itemid = {series}"))

    def _until_stopped(self, step, user="app"):
        while not self._stop.is_set():
            try:
                with self.site.primary.connect(self.site.database, user) as connection:
                    while not self._stop.wait(0.02):
                        step(connection)
            except psycopg.Error:
                if not self.outages:
                    raise
                time.sleep(0.2)

    def _read(self):
        def step(connection):
            assert connection.execute(LOADED).fetchall() == self.loaded

        self._until_stopped(step)

    def _watch_locks(self):
        """By the server's clock, and only time spent waiting: a busy machine does not count."""
        query = """SELECT extract(epoch FROM max(clock_timestamp() - waitstart))
                   FROM pg_locks JOIN pg_stat_activity USING (pid)
                   WHERE NOT granted AND usename = 'app' AND datname = current_database()"""

        def step(connection):
            waited = float(connection.execute(query).fetchone()[0] or 0)
            self.longest_lock_wait = max(self.longest_lock_wait, waited)

        self._until_stopped(step, "postgres")

    def _write(self, series):
        rng, in_doubt = random.Random(f"{self.seed} {series} {self.statements}"), []

        def settle(execute):
            found = self._rows(execute, series)
            assert found in (self.shadows[series], *in_doubt)
            self.shadows[series] = found
            in_doubt.clear()

        def step(connection):
            settle(lambda query: connection.execute(query).fetchall())
            statement, count, after = self._change(rng, series)
            in_doubt.append(after)
            assert connection.execute(statement).rowcount == count
            self.shadows[series] = in_doubt.pop()
            self.statements += 1

        def settle_at_last():
            try:
                settle(self.site.sql)
            except psycopg.Error:
                if not self.outages:
                    raise
            return not in_doubt

        self._until_stopped(step)
        if in_doubt:
            eventually(settle_at_last, 120)  # a server may still be recovering

    def _change(self, rng, series):
        shadow = self.shadows[series]
        kind = (
            rng.choice(["insert", "insert", "repeat", "update", "delete"]) if shadow else "insert"
        )
        if kind == "insert" or (kind == "repeat" and self.unique):
            row = (
                JANUARY + rng.randrange(31 * 86400),
                float(rng.randrange(9)),
                rng.randrange(10**9),
            )
        else:
            row = rng.choice(list(shadow))
        clock, value, ns = row
        match = f"itemid = {series} AND clock = {clock} AND value = {value} AND ns = {ns}"
        old = Counter({row: shadow[row]})
        if kind == "update":
            new = Counter({(clock, value + 1, ns): shadow[row]})
            return (
                f"UPDATE history SET value = value + 1 WHERE {match}",
                shadow[row],
                shadow - old + new,
            )
        if kind == "delete":
            return f"DELETE FROM history WHERE {match}", shadow[row], shadow - old
        insert = f"INSERT INTO history VALUES ({series}, {clock}, {value}, {ns})"
        return insert, 1, shadow + Counter([row])
