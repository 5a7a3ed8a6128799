"""Recording what a command does, for `archiver log`.

A Recorder stands in front of the terminal, so every command is recorded without knowing it. An
entry is written when its work starts and again when it ends, which leaves a trace of a command that
is killed. Recording never fails a command.
"""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field

from archiver.db import PRIMARY, Session, UnreachableError
from archiver.db.sql import Sql, load
from archiver.errors import ArchiverError
from archiver.journal import store
from archiver.report import Reporter

ENTRIES_KEPT = 20_000
MESSAGE_LENGTH = 500


@dataclass
class _Entry:
    """A row of archiver.activity."""

    number: int
    action: str | None = None
    parent: str | None = None
    period: str | None = None
    outcome: str = "unfinished"
    message: str = ""
    seconds: float | None = None
    started: float = field(default_factory=time.monotonic)


class Recorder:
    """A Reporter that passes everything on, and keeps the results and problems in the journal."""

    def __init__(self, report: Reporter, dsn: str) -> None:
        self._report = report
        # Our own, since the command's may be in a transaction that rolls back.
        self._session = Session(PRIMARY, dsn, lock_timeout=5)
        self._invocation = store.new_id()
        self._numbers = itertools.count()
        self._unwritten: dict[int, _Entry] = {}
        self._lock = threading.Lock()  # `run --jobs` reports from several threads
        self._local = threading.local()  # its `entry` is the thread's action
        self._failed = self._idle = self._unreachable = False

    @contextmanager
    def command(self, line: str, *, unless_idle: bool = False) -> Iterator[None]:
        """Record a command. With `unless_idle`, only if it comes to act or to have a problem."""
        entry, self._idle = _Entry(next(self._numbers), line), unless_idle
        try:
            with self._timing(entry):
                yield
                if self._failed:
                    entry.outcome = "failed"
        finally:
            if not self._idle:
                self._execute(load("activity/prune", kept=ENTRIES_KEPT))
            self._session.close()

    @contextmanager
    def action(self, verb: str, parent: str, period: str | None = None) -> Iterator[None]:
        self._local.entry = _Entry(next(self._numbers), verb, parent, period)
        self._idle = False
        try:
            with self._timing(self._local.entry):
                yield
        finally:
            self._local.entry = None

    @contextmanager
    def _timing(self, entry: _Entry) -> Iterator[None]:
        self._write(entry)
        try:
            yield
            if entry.outcome == "unfinished":
                entry.outcome = "done"
        except BaseException as error:
            entry.outcome = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            entry.message = error.message if isinstance(error, ArchiverError) else ""
            self._idle = False
            raise
        finally:
            entry.seconds = time.monotonic() - entry.started
            self._write(entry)

    def result(self, text: str) -> None:
        self._report.result(text)
        if entry := getattr(self._local, "entry", None):
            entry.message = "; ".join(filter(None, [entry.message, text]))
        else:
            self._say("note", text)

    def warning(self, text: str) -> None:
        self._report.warning(text)
        self._idle = False
        self._say("warning", text)

    def error(self, error: ArchiverError) -> None:
        """Only its message is kept: PostgreSQL's detail may quote a row."""
        self._report.error(error)
        self._failed, self._idle = True, False
        if entry := getattr(self._local, "entry", None):
            entry.outcome, entry.message = "failed", error.message
        else:
            self._say("failed", error.message)

    def script(self, text: str) -> None:
        self._report.script(text)

    def step(self, text: str) -> None:
        self._report.step(text)

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return self._report.progress(label, total)

    def _say(self, outcome: str, message: str) -> None:
        about = getattr(self._local, "entry", None) or _Entry(0)
        self._write(_Entry(next(self._numbers), None, about.parent, about.period, outcome, message))

    def _write(self, entry: _Entry) -> None:
        """What cannot be written waits for the next entry, as it must until `init` has run."""
        with self._lock:
            self._unwritten[entry.number] = entry
            for waiting in [] if self._idle else list(self._unwritten.values()):
                if not self._execute(self._statement(waiting)):
                    break
                del self._unwritten[waiting.number]

    def _statement(self, entry: _Entry) -> Sql:
        values = asdict(entry) | {"message": entry.message[:MESSAGE_LENGTH]}
        age = time.monotonic() - entry.started  # so that every time is by the primary's clock
        return load("activity/write", invocation=self._invocation, age=age, **values)

    def _execute(self, statement: Sql, *, again: bool = True) -> bool:
        """Whether it worked. A lost connection is made again, until that fails too."""
        if self._unreachable:
            return False
        try:
            self._session.execute(statement)
        except UnreachableError:
            self._unreachable = not (again and self._session.broken)
            self._session.close()
            return self._execute(statement, again=False)
        except ArchiverError:
            return False
        return True
