"""Removing an empty catch-all of the future while readers never let go of the parent.

DETACH CONCURRENTLY waits for the transactions that are under way, and holds up no new one. Until
the times that the catch-all had are covered again, rows of them are refused. A trigger seals it
first, so that no row can slip in and be hidden, and tells a later run to finish the job.
"""

from contextlib import suppress
from datetime import timedelta

from psycopg import errors

from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.locks import giving_way, run_with_locks, turnover, with_locks
from archiver.db.sql import Name, load, raw, sql
from archiver.errors import ArchiverError, BusyError
from archiver.schema import ddl, obstacles
from archiver.tables.model import Partition, Table
from archiver.tables.observe import observe

# The application's present rows are never among those refused, even if only the next run finishes.
LEAST_AHEAD = timedelta(days=1)


def is_possible(context: Context, table: Table, source: Partition) -> bool:
    session = context.primary
    return (
        table.default is None
        and source.span.start > table.calendar.now(context.now) + LEAST_AHEAD
        and not session.has_rows(source.name)
        and not obstacles.find(session, source.name, table.name, obstacles.WHEN_DETACHING)
    )


def remove(context: Context, table: Table, source: Partition, doing: str) -> None:
    """Detach and drop it, or finish doing so."""
    try:
        if not source.detaching:
            # The detach cannot be called off, so do not begin behind a transaction that lingers.
            turnover(context, doing, [table.name], context.lock_patience)
            _seal(context, source, doing)
        _detach(context, table, source)
    except BaseException:
        context.reset()
        with suppress(ArchiverError):
            _unseal_if_attached(context, observe(context, table.configured), source.name)
        raise
    drop_detached(context)


def drop_detached(context: Context) -> None:
    """Drop the sealed catch-alls that have left their tables."""
    for schema, name in context.primary.rows(load("carve/detached")):
        table = Name(schema, name)
        run_with_locks(context, f"dropping {table}", [table], sql("DROP TABLE IF EXISTS {}", table))


def _seal(context: Context, source: Partition, doing: str) -> None:
    def seal(session: Session) -> None:
        if session.has_rows(source.name):
            raise ArchiverError(
                f"a row has just arrived in {source.name}", hint="run the same command again"
            )
        session.run(load("carve/seal", table=source.name))

    with_locks(context, doing, [source.name], seal, mode="SHARE ROW EXCLUSIVE")


def _detach(context: Context, table: Table, source: Partition) -> None:
    session = context.session(PRIMARY, Purpose.READER)
    how = raw("FINALIZE" if source.detaching else "CONCURRENTLY")
    try:
        with giving_way(context, session):
            session.execute(sql("{} {}", ddl.detach(table.name, source.name), how))
    except DatabaseError as error:
        if not error.is_a(errors.LockNotAvailable):
            raise
        raise BusyError(
            f"gave up waiting for a transaction that keeps {source.name} from being detached",
            detail=f"Rows of {table.calendar.label(source.span)} may be refused meanwhile.",
            hint="run the same command again when it has ended",
        ) from error


def _unseal_if_attached(context: Context, table: Table, name: Name) -> None:
    if any(p.name == name and p.sealed and not p.detaching for p in table.catch_alls):
        unseal = sql("DROP TRIGGER archiver_sealed ON {}", name)
        with_locks(context, f"opening {name} again", [name], lambda s: s.run(unseal), patience=1)
