"""Transactions on the link that cannot see what a replay has written.

postgres_fdw keeps one snapshot of an archive for the whole of a transaction, even if it was taken
for another table, or in a savepoint that was rolled back. Every snapshot sees the rows that were
copied, since they are frozen, but not the changes that were replayed after it. So a swap waits
until the transactions with such a snapshot have ended.
"""

import time
from typing import Any

from archiver.db import Context, Purpose
from archiver.db.sql import load
from archiver.errors import BusyError
from archiver.journal import installation

_POLL_SECONDS = 0.003


class StaleReaders:
    """Follows the link's transactions on one archive, from the last replayed change on."""

    def __init__(self, context: Context, archive: str, namespace: str) -> None:
        self._context = context
        self._session = context.session(archive, Purpose.WRITER)
        self._query = load("archive/readers", role=installation.link_role(namespace, archive))
        self._changes = 0
        self._stale: dict[str, Any] = {}

    def wait(self, changes: int, seconds: float) -> None:
        """Wait for every transaction that began before `changes` changes had been replayed.

        Raises BusyError if one is still open after `seconds`.
        """
        give_up = time.monotonic() + seconds
        if changes != self._changes:
            self._changes, self._stale = changes, self._open()
        while self._stale:
            self._stale = {key: row for key, row in self._open().items() if key in self._stale}
            if self._stale and time.monotonic() > give_up:
                oldest = next(iter(self._stale.values()))
                raise BusyError(
                    f"a transaction that has read {self._session.label} (process {oldest.pid}"
                    " there) would miss the latest changes",
                    hint="try again when it has ended, or raise lock_patience",
                )
            if self._stale:
                self._context.pause(max(_POLL_SECONDS, min(seconds / 50, 0.05)))

    def _open(self) -> dict[str, Any]:
        return {row.transaction: row for row in self._session.rows(self._query)}
