"""The journal's record of an attempt, from before its first change until its source has gone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from archiver.archive.following import track
from archiver.db import Context, Session
from archiver.errors import ArchiverError
from archiver.journal import store
from archiver.journal.records import Attempt, RetiredSource
from archiver.relocate import cleanup
from archiver.schema import exchange
from archiver.tables.model import Table
from archiver.tables.observe import observe


@contextmanager
def undone_on_failure(context: Context, table: Table, attempt: Attempt) -> Iterator[None]:
    """Record the attempt first, so that even after a kill the next run can find what it left."""
    places = {"source": attempt.source, "target": attempt.target}
    record = store.ATTEMPTS.insert(id=attempt.id, parent=table.name, bound=attempt.bound, **places)
    context.primary.run(track(table.name), record)
    try:
        yield
    except BaseException:
        context.reset()
        with suppress(ArchiverError):
            cleanup.abandon(context, attempt, patience=1)
            exchange.drop_leftover_checks(context, observe(context, table.configured))
        raise


def mark_swapped(session: Session, attempt: str, source: RetiredSource, label: str) -> None:
    """In the swap's transaction: record it, or raise if the attempt has been abandoned."""
    building = {"id": attempt, "state": "building"}
    swapped = store.ATTEMPTS.update(building, state="swapped", source=source)
    if not session.execute(swapped).rowcount:
        raise ArchiverError(f"another archiver has abandoned the work on {label}")


def finish(context: Context, table: Table, attempt: str, *, just_proven: bool) -> str:
    """Clean up after the swap that has just committed. Returns why the source is kept, if it is."""
    table = observe(context, table.configured)
    swapped = next(found for found in table.attempts if found.id == attempt)
    return cleanup.finish(context, table, swapped, just_proven=just_proven)
