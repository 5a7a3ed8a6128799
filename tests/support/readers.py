"""Readers that never leave a table unlocked."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.site import FEBRUARY, MARCH

IN_FEBRUARY = f"clock >= {FEBRUARY} AND clock < {MARCH}"


@contextmanager
def overlapping_reads(site, seconds=1.5, where=IN_FEBRUARY):
    """Two sessions that send one slow read after another, half a read apart."""
    stop = threading.Event()
    query = f"SELECT count(*), pg_sleep({seconds}) FROM history WHERE {where}"

    def read():
        with site.primary.connect(site.database, "app") as connection:
            while not stop.is_set():
                connection.execute(query)

    with ThreadPoolExecutor(2) as pool:
        readers = []
        for _ in range(2):
            readers.append(pool.submit(read))
            time.sleep(seconds / 2)
        try:
            yield
        finally:
            stop.set()
        for reader in readers:
            reader.result()
