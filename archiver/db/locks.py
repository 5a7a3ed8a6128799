"""Every lock that the application could feel is taken here.

A statement that waits for our lock waits at most lock_budget. Short work goes through `with_locks`,
which rolls back and tries again when it overruns. Long work goes inside `giving_way`, which ends it
as soon as someone waits for it.
"""

import math
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, TypeVar

from psycopg import errors

from archiver.db.context import Context, Purpose
from archiver.db.server import PRIMARY, DatabaseError, ServerId
from archiver.db.session import Session
from archiver.db.sql import Name, Sql, join, load, raw, sql
from archiver.errors import ArchiverError, BusyError, DisturbedError

T = TypeVar("T")
Mode = Literal["SHARE UPDATE EXCLUSIVE", "SHARE ROW EXCLUSIVE", "ACCESS EXCLUSIVE"]

# The modes that each of ours does not conflict with.
_COMPATIBLE: dict[Mode, list[str]] = {
    "SHARE UPDATE EXCLUSIVE": ["AccessShareLock", "RowShareLock", "RowExclusiveLock"],
    "SHARE ROW EXCLUSIVE": ["AccessShareLock", "RowShareLock"],
    "ACCESS EXCLUSIVE": [],
}
_TRY_AGAIN = (errors.QueryCanceled, errors.LockNotAvailable, errors.DeadlockDetected)
# The rest of the budget is for the commit, and for the waiting statement's own work.
_USABLE_BUDGET = 0.6
_ADVISORY_CLASS = 0x61726368


def with_locks(
    context: Context,
    doing: str,
    relations: Sequence[Name],
    work: Callable[[Session], T],
    *,
    server: ServerId = PRIMARY,
    mode: Mode = "ACCESS EXCLUSIVE",
    before: Callable[[], object] = lambda: None,
    patience: float | None = None,
    first: Sequence[Sql] = (),
) -> T:
    """Lock the relations and do `work` in one transaction, within the lock budget.

    A try that overruns is rolled back and repeated, after `before`, until patience runs out.
    `work` may raise BusyError to ask for another try. `first` locks what queries lock before the
    relations, and LOCK cannot take alone.
    """
    session = context.session(server, Purpose.LOCKER)
    budget = context.config.primary.lock_budget * _USABLE_BUDGET
    once = partial(_try, session, relations, mode, budget, work, first)
    return _keep_trying(context, doing, once, patience, before)


def _keep_trying(
    context: Context,
    doing: str,
    once: Callable[[], T],
    patience: float | None = None,
    before: Callable[[], object] = lambda: None,
) -> T:
    give_up = time.monotonic() + (context.lock_patience if patience is None else patience)
    pause = 0.05
    while True:
        before()
        try:
            return once()
        except BusyError as busy:
            if time.monotonic() > give_up:
                raise BusyError(f"gave up {doing}: {busy.message}", hint=busy.hint) from None
        context.pause(pause * random.uniform(1, 1.5))
        pause = min(pause * 1.5, 1)


def run_with_locks(
    context: Context,
    doing: str,
    relations: Sequence[Name],
    *statements: Sql,
    server: ServerId = PRIMARY,
) -> None:
    """`with_locks`, for work that is only a list of statements."""
    with_locks(context, doing, relations, lambda session: session.run(*statements), server=server)


def require_lockable(context: Context, doing: str, relations: Sequence[Name]) -> None:
    """Before long work: raise BusyError if `with_locks` could not take its exclusive locks.

    It only watches, and takes none. The error names the lock_budget that would do, if one would.
    """
    session, budget = context.primary, context.config.primary.lock_budget * _USABLE_BUDGET

    def once() -> None:
        refuse_holders(session, relations, older_than=max(1, budget))
        if _await_holders(context, relations, budget) is None:
            raise BusyError(f"other sessions kept {relations[0]} locked")

    try:
        _keep_trying(context, doing, once)
    except BusyError:
        # Twice, since the first transactions may have begun long before we looked.
        limit = min(context.lock_patience * 2, 15)
        longest = max(turnover(context, doing, relations, limit) for _ in range(2))
        if longest > budget:
            enough = math.ceil(longest * 1.25 / _USABLE_BUDGET)
            raise BusyError(
                f"gave up {doing}: transactions of up to {longest:.1f} s hold {relations[0]}"
                " without a pause",
                detail="Nothing has been copied or changed.",
                hint=f'lock_budget = "{enough} s" would do, if the application can wait that long'
                " once for each partition; or try again when it is quieter",
            ) from None


def turnover(context: Context, doing: str, relations: Sequence[Name], limit: float) -> float:
    """Wait for the transactions that hold the relations now. Returns how long the longest lasted.

    Raises BusyError if one is still there after `limit` seconds.
    """
    if (longest := _await_holders(context, relations, limit)) is None:
        _keep_trying(context, doing, partial(refuse_holders, context.primary, relations), 0)
    return limit if longest is None else longest


def _await_holders(context: Context, relations: Sequence[Name], limit: float) -> float | None:
    """How long the longest of the present holders lasted; None if one outlasts `limit`."""
    query = load("locks/holders", relations=[relation.quoted for relation in relations])
    holders, started, longest = dict(context.primary.rows(query)), time.monotonic(), 0.0
    while holders:
        if (waited := time.monotonic() - started) > limit:
            return None
        longest = max(longest, waited, *holders.values())
        context.pause(min(0.01 + waited / 10, 0.1))
        holders = {name: age for name, age in context.primary.rows(query) if name in holders}
    return longest


def _try(
    session: Session,
    relations: Sequence[Name],
    mode: Mode,
    budget: float,
    work: Callable[[Session], T],
    first: Sequence[Sql],
) -> T:
    names = [relation.quoted for relation in relations]
    # The application would queue behind our request, so do not ask while it is hopeless.
    refuse_holders(session, relations, _COMPATIBLE[mode], older_than=max(1, budget))
    lockable = session.column(load("locks/lockable", relations=names))
    tables = join(sql("ONLY {}", raw(name)) for name in lockable)
    busy = BusyError(
        f"other sessions kept {relations[0]} locked",
        hint="try again when it is quieter, or raise lock_patience",
    )
    committing = None
    try:
        with session.transaction():
            if lockable:
                # This blocks no reader or writer, and lasts long enough to oust autovacuum.
                session.execute(load("locks/oust_autovacuum", tables=tables))
            session.deadline = time.monotonic() + budget
            session.run(*first)
            if lockable:
                session.execute(sql("LOCK {} IN {} MODE", tables, raw(mode)))
            busy = BusyError(
                f"the work on {relations[0]} did not fit in the lock budget",
                hint="try again when it is quieter, or raise lock_budget",
            )
            result = work(session)
            committing = session.value(
                "SET LOCAL statement_timeout = 0; SELECT pg_current_xact_id()::text"
            )
        return result
    except DatabaseError as error:
        overdue = session.deadline is not None and time.monotonic() > session.deadline
        session.deadline = None
        if error.is_a(errors.IdleInTransactionSessionTimeout) or (session.broken and overdue):
            session.close()
            if committing and not _has_aborted(session, committing):
                raise
        elif not error.is_a(*_TRY_AGAIN) or session.interrupted:
            raise
        raise busy from error
    finally:
        session.deadline = None
        if session.broken:  # if `work` raised past the deadline, only the rollback has noticed
            session.close()


def _has_aborted(session: Session, transaction: str) -> bool:
    """Whether the server ended a session before its COMMIT, so that the work can be done again."""
    for _ in range(50):
        status = session.value(sql("SELECT pg_xact_status({})", transaction))
        if status != "in progress":
            break
        time.sleep(0.02)
    return bool(status == "aborted")


def refuse_holders(
    session: Session, relations: Sequence[Name], ignored: Sequence[str] = (), older_than: float = 0
) -> None:
    """Raise BusyError if another session's transaction has one of the relations locked."""
    names = [relation.quoted for relation in relations]
    query = load("locks/holder", relations=names, ignored=list(ignored), seconds=older_than)
    if oldest := session.row(query):
        raise BusyError(
            f"a transaction in process {oldest.pid} ({oldest.who}) holds {oldest.relation}",
            hint="try again when it has ended, or raise lock_patience",
        )


class _Watcher(threading.Thread):
    """Ends some of our sessions on one server when another session waits for their locks."""

    def __init__(self, context: Context, watched: Sequence[Session], done: threading.Event) -> None:
        super().__init__()
        self.gave_way = False
        self.failure: ArchiverError | None = None
        self._watched, self._done = watched, done
        self._session = context.session(watched[0].server, Purpose.WATCHER)
        self._query = load("locks/give_way", pids=[session.pid for session in watched])
        self._interval = context.config.primary.lock_budget / 5

    def run(self) -> None:
        with suppress(KeyboardInterrupt):  # the work has been interrupted too
            while not self._done.wait(self._interval):
                try:
                    self._look()
                except ArchiverError as error:  # unwatched work must not go on
                    self.failure = error
                    for session in self._watched:
                        session.cancel()

    def _look(self) -> None:
        try:
            ended = self._session.rows(self._query)
        except DatabaseError:
            self._session.close()  # it connects again
            ended = self._session.rows(self._query)
        self.gave_way |= bool(ended)


@contextmanager
def giving_way(context: Context, *sessions: Session) -> Iterator[None]:
    """End the work of these sessions, on any server, as soon as the application waits for it.

    Raises DisturbedError if that happened. A watcher that loses its connection makes a new one,
    and stops the work if it cannot.
    """
    done = threading.Event()
    watchers = [
        _Watcher(context, [session for session in sessions if session.server == server], done)
        for server in {session.server for session in sessions}
    ]
    try:
        try:
            for watcher in watchers:
                watcher.start()
            yield
        finally:
            done.set()
            for watcher in filter(_Watcher.is_alive, watchers):
                watcher.join()
    except DatabaseError as error:
        if not any(watcher.gave_way for watcher in watchers):
            failure = next((watcher.failure for watcher in watchers if watcher.failure), None)
            if failure and error.is_a(errors.QueryCanceled):
                raise ArchiverError(
                    "stopped, because we could no longer see whether the application waits for us",
                    detail=failure.message,
                    hint="run the same command again",
                ) from error
            raise
    if any(watcher.gave_way for watcher in watchers):
        context.reset()
        raise DisturbedError(
            "gave way to a statement of the application that needed the table",
            hint="run the same command again",
        )


def holder(session: Session, oid: int) -> str | None:
    """A description of the archiver that has claimed a table, if one has."""
    found: str | None = session.value(load("locks/advisory_holder", high=_ADVISORY_CLASS, low=oid))
    return found


@contextmanager
def claiming_table(context: Context, table: Name, oid: int) -> Iterator[None]:
    """Be the only archiver at work on a table, or raise BusyError."""
    session = context.primary
    key = _ADVISORY_CLASS << 32 | oid
    # The backend of a process that has just been killed needs a moment to notice.
    for _ in range(10):
        if session.value(sql("SELECT pg_try_advisory_lock({})", key)):
            break
        context.pause(0.04)
    else:
        raise BusyError(
            f"{table} is locked by another archiver:"
            f" {holder(session, oid) or 'it has just finished'}",
            hint="wait for it to finish",
        )
    try:
        yield
    finally:
        with suppress(DatabaseError):  # a lost connection has released it too
            session.execute(sql("SELECT pg_advisory_unlock({})", key))
