"""Waiting for the standbys of a server."""

import time

from psycopg import errors

from archiver.db.context import Context
from archiver.db.server import DatabaseError, ServerId
from archiver.db.sql import load
from archiver.errors import ArchiverError

_REFUSALS = (
    errors.FeatureNotSupported,
    errors.InsufficientPrivilege,
    errors.ObjectNotInPrerequisiteState,
    errors.UndefinedFunction,
)


def wal_position(context: Context, server: ServerId) -> int:
    """How many bytes of WAL a server has made durable, for `await_standbys`.

    It is 0 on a server that will not tell, such as Aurora, if there is no standby to wait for.
    """
    session = context.session(server)
    try:
        return int(session.value("SELECT pg_current_wal_flush_lsn() - '0/0'"))
    except DatabaseError as error:
        if not error.is_a(*_REFUSALS):
            raise
        if session.rows(load("catalog/standbys")):
            raise ArchiverError(
                f"cannot tell whether the standbys of {session.label} have caught up",
                detail=error.message,
                hint="grant EXECUTE on pg_current_wal_flush_lsn() to the role in its dsn",
            ) from error
        return 0


def await_standbys(context: Context, server: ServerId, position: int) -> str | None:
    """Wait until every standby has replayed the WAL up to a position; a receiver, written it.

    Returns a description of one that is still behind when patience runs out.
    """
    session = context.session(server)
    give_up = time.monotonic() + context.config.primary.standby_patience
    announced = False
    while True:
        standbys = session.rows(load("catalog/standbys"))
        if any(standby.hidden for standby in standbys):
            raise ArchiverError(
                f"cannot see how far the standbys of {session.label} are",
                hint="grant pg_monitor to the role in its dsn",
            )
        behind = [s.name for s in standbys if (s.position or 0) < position]
        if not behind:
            return None
        laggard = f"standby {behind[0]} of {session.label}"
        if time.monotonic() > give_up:
            return laggard
        if not announced:
            context.report.step(f"waiting for {laggard}")
            announced = True
        context.pause(0.1)
