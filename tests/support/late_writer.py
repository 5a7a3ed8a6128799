"""An application that only adds rows to January, and so can run while January is out of sight."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from tests.support.site import JANUARY, eventually

OTHERS = "SELECT count(*), sum(ns) FROM history WHERE itemid <> 9"


class LateWriter:
    """`outages` tolerates failed inserts, which may or may not have taken effect."""

    def __init__(self, site):
        self.site, self.outages, self.others = site, False, site.sql(OTHERS)
        self.sent, self.acknowledged = 0, set()

    @contextmanager
    def running(self):
        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            before, task = len(self.acknowledged), pool.submit(self._write, stop)
            try:
                eventually(lambda: len(self.acknowledged) > before or task.done())
                yield
            finally:
                stop.set()
                task.result()

    def compare(self):
        """Every row is there once. Call it when January is in sight."""
        found = [ns for (ns,) in self.site.sql("SELECT ns FROM history WHERE itemid = 9")]
        assert len(found) == len(set(found))
        assert self.acknowledged <= set(found)
        assert self.site.sql(OTHERS) == self.others

    def _write(self, stop):
        while not stop.is_set():
            try:
                with self.site.primary.connect(self.site.database, "app") as connection:
                    while not stop.wait(0.02):
                        self.sent += 1
                        connection.execute(
                            f"INSERT INTO history VALUES (9, {JANUARY}, 0, {self.sent})"
                        )
                        self.acknowledged.add(self.sent)
            except psycopg.Error:
                if not self.outages:
                    raise
                stop.wait(0.2)
