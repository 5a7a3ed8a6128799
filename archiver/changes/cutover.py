"""Catching up with a live table, and putting its replacement in its place."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from archiver.changes.replay import Replay
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Name, Sql
from archiver.errors import ArchiverError, DisturbedError

T = TypeVar("T")


def cut_over(
    context: Context,
    label: str,
    relations: Sequence[Name],
    replay: Replay,
    *,
    started: float,
    require_undisturbed: Callable[[Session], None],
    lock_first: Sequence[Sql] = (),
    lock_out: Sequence[Sql] = (),
    await_readers: Callable[[float], None] = lambda seconds: None,
    hand_over: Callable[[Session], T],
) -> T:
    """Replay until little is left; then, with `relations` locked, replay the rest and hand over.

    `require_undisturbed` raises if the table has changed in a way that the log cannot show.
    `lock_first` is the `first` of `with_locks`. `lock_out` stops the writers that LOCK cannot.
    `await_readers` waits for those who could not see what has been replayed, and raises BusyError
    after so many seconds. A try that overruns the lock budget is rolled back and repeated, for at
    least as long as the work has taken since `started`.
    """
    locker = context.session(PRIMARY, Purpose.LOCKER)

    def catch_up() -> None:
        # Also warms the session's caches, which makes the same checks quick under the lock.
        require_undisturbed(locker)
        try:
            replay.catch_up()
        except ArchiverError:
            require_undisturbed(locker)  # the likelier cause
            raise

    def prepare() -> None:
        catch_up()
        waiting_since = time.monotonic()
        await_readers(patience)
        if time.monotonic() - waiting_since > context.config.primary.lock_budget / 10:
            catch_up()

    def finish(session: Session) -> T:
        require_undisturbed(session)
        session.run(*lock_out)
        try:
            replay.batch()
        except DatabaseError as error:  # not to be taken for a lock timeout, and tried again
            raise ArchiverError(error.message, detail=error.detail, hint=error.hint) from error
        assert session.deadline is not None
        await_readers((session.deadline - time.monotonic()) / 2)
        return hand_over(session)

    patience = max(context.config.primary.lock_patience, time.monotonic() - started)
    doing = f"swapping {label}"
    return with_locks(
        context, doing, relations, finish, before=prepare, patience=patience, first=lock_first
    )


def retry_when_disturbed(context: Context, work: Callable[[], T], tries: int = 3) -> T:
    """Start over, a few times, when the application has disturbed the work."""
    for _ in range(tries - 1):
        try:
            return work()
        except DisturbedError as error:
            context.report.step(f"{error.message}; starting over")
            context.reset()
    return work()
