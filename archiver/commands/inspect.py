"""`inspect`: a read-only look at a database that has no configuration yet."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from archiver.config import TableConfig
from archiver.db import Context, Session, UnreachableError
from archiver.db.locks import giving_way
from archiver.errors import ArchiverError
from archiver.inspection import candidates, setup, usage
from archiver.inspection.advice import Advice, advise
from archiver.inspection.candidates import Candidate
from archiver.inspection.setup import Setup
from archiver.tables.observe import find

SECONDS = 50
SECONDS_FOR_A_TABLE = 5  # enough for a whole sample; with less, it is made smaller
MIN_EFFORT = 0.1


@dataclass(frozen=True)
class Inspection:
    tables: list[Advice]
    passed_over: dict[str, str]  # the other large tables, each with the reason
    notes: list[str]
    setup: Setup


def inspect(
    context: Context, only: Sequence[str], archive_dsn: str | None, tablespace: str
) -> Inspection:
    """Look at the largest tables, or at those that are named, for at most SECONDS."""
    session, end = context.primary, time.monotonic() + SECONDS
    _restrict(session)
    named = [find(context, name, TableConfig()) for name in only]
    waiting = candidates.largest(session, [table.oid for table in named])
    blind_spot = usage.blind_spot(session)
    tables: list[Advice] = []
    empty = {table.name for table in named} - {candidate.name for candidate in waiting}
    passed_over = {str(name): "it is empty, or a partition of another table" for name in empty}
    with _stopping_at(context, end):
        while waiting:
            effort = (end - time.monotonic()) / SECONDS_FOR_A_TABLE / len(waiting)
            found = _look_at(context, waiting[0], tablespace, min(max(effort, MIN_EFFORT), 1))
            if isinstance(found, Advice):
                tables.append(found)
            else:
                passed_over[str(waiting[0].name)] = found
            del waiting[0]
    passed_over |= {str(each.name): "time ran out; name it with --table" for each in waiting}
    with Context(context.config, context.report) as fresh:  # the first may have been stopped
        steps = setup.write(
            fresh.primary, context.config.primary.dsn, archive_dsn, tablespace, tables
        )
    notes = list(_notes(tables, blind_spot))
    if steps.archive_sql and not archive_dsn:
        notes.append("replace ARCHIVE_HOST below, or give --archive DSN to have it filled in")
    return Inspection(tables, passed_over, notes, steps)


def _restrict(session: Session) -> None:
    session.execute(
        "SET default_transaction_read_only = on;"
        " SET lock_timeout = '1s'; SET statement_timeout = '20s'"
    )


def _look_at(
    context: Context, candidate: Candidate, tablespace: str, effort: float
) -> Advice | str:
    """The advice, or why there is none."""
    session = context.primary
    try:
        _restrict(session)  # again, since giving way ends the connection
        with giving_way(context, session):
            advice = advise(session, candidate, setup.ROLE, tablespace, effort)
    except UnreachableError:
        raise
    except ArchiverError as error:
        return error.message
    return advice or "no column is a time by which its rows are written or indexed"


@contextmanager
def _stopping_at(context: Context, end: float) -> Iterator[None]:
    """Leave the block quietly at a time on the monotonic clock, even within a statement."""
    timer = threading.Timer(end - time.monotonic(), context.interrupt)
    timer.start()
    try:
        yield
    except KeyboardInterrupt:
        if time.monotonic() < end:
            raise
    finally:
        timer.cancel()


def _notes(tables: Sequence[Advice], blind_spot: str | None) -> Iterator[str]:
    going = [table for table in tables if table.route.name != "none"]
    if going and blind_spot:
        yield (
            f"{blind_spot}, so upserts, deletes by ctid and joins that the application sends were"
            " not seen. Before --move-keys, make sure that it sends no ON CONFLICT (columns)"
        )
    if any(table.route.name == "archive" for table in going):
        yield (
            "archived rows are in no backup of the primary, and queries that reach them need the"
            " archive to be up"
        )
    if owned := next((table for table in going if table.superuser), None):
        yield (
            f"the superuser {owned.superuser} owns {owned.name} or something that it involves, so"
            " the configuration logs in as that. Better give those an ordinary owner, and inspect"
            " again"
        )
