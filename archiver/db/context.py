"""What every command works with: the configuration, the sessions and the reporter."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from enum import Enum, auto
from typing import Self, TypeVar

from archiver.config import Config
from archiver.db.server import PRIMARY, ServerId
from archiver.db.session import Session
from archiver.report import Reporter

T = TypeVar("T")
U = TypeVar("U")


class Purpose(Enum):
    """What a session is for. Each server has at most one session for each purpose."""

    MAIN = auto()  # reads catalogs and holds the advisory locks
    LOCKER = auto()  # takes the locks that the application feels
    READER = auto()  # the source of a copy, and other long work
    WRITER = auto()  # the target of a copy
    HELPER = auto()  # works beside those two
    WATCHER = auto()  # ends them if the application comes to wait


class Context:
    """Owns the sessions of one thread of work, and closes them when its `with` block ends."""

    def __init__(self, config: Config, report: Reporter, now: datetime | None = None) -> None:
        self.config = config
        self.report = report
        # How long to try for a lock. The runner shortens it on a table that keeps refusing.
        self.lock_patience = config.primary.lock_patience
        self._now = now
        self._sessions: dict[tuple[ServerId, Purpose], Session] = {}
        self._interrupted = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for session in self._sessions.values():
            session.close()

    @property
    def primary(self) -> Session:
        return self.session(PRIMARY)

    @property
    def now(self) -> datetime:
        """When the command began, by the primary's clock. This host's may be wrong."""
        if self._now is None:
            self._now = self.primary.value("SELECT clock_timestamp()")
        assert self._now is not None
        return self._now

    def session(self, server: ServerId, purpose: Purpose = Purpose.MAIN) -> Session:
        if (server, purpose) not in self._sessions:
            if server is PRIMARY:
                dsn = self.config.primary.dsn
            else:
                dsn = self.config.archives[self.config.archive_name(server)].dsn
            patience = self.config.primary.lock_patience
            session = Session(server, dsn, patience, for_tables=server is PRIMARY)
            session.interrupted = self._interrupted.is_set()
            self._sessions[server, purpose] = session
        return self._sessions[server, purpose]

    def reset(self) -> None:
        """After a failure: end all work in flight, but keep the advisory locks if they live."""
        for (_, purpose), session in self._sessions.items():
            if purpose is not Purpose.MAIN or session.broken:
                session.close()

    def interrupt(self) -> None:
        """From another thread, make the work on this context raise KeyboardInterrupt."""
        self._interrupted.set()
        for session in list(self._sessions.values()):
            session.interrupted = True
            session.cancel()

    def pause(self, seconds: float) -> None:
        """Sleep, unless the work is interrupted."""
        if self._interrupted.wait(seconds):
            raise KeyboardInterrupt


def in_parallel(
    here: Callable[[], T], beside: Callable[[], U], sessions: Sequence[Session]
) -> tuple[T, U]:
    """Run `here` in this thread and `beside` in another, and return both results.

    `beside` must do its work on `sessions`, which are cancelled if `here` fails.
    """
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(beside)
        try:
            return here(), future.result()
        finally:
            while not future.done():
                for session in sessions:
                    session.cancel()
                threading.Event().wait(0.02)
