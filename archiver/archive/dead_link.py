"""An archive that is down or hangs: telling that it does, and freeing the tables from it.

A statement that waits for a hung archive holds its locks on the parent, and `offline` needs those.
Cancelling is not enough, since the application tries again at once. So the link is first blocked,
which makes every new statement on it fail instead of waiting.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from psycopg import errors

from archiver.db import PRIMARY, Context, DatabaseError, Purpose, UnreachableError
from archiver.db.locks import claiming_table, holder
from archiver.db.sql import Name, Sql, ident, load, raw, sql
from archiver.journal import origin
from archiver.journal.installation import SCHEMA
from archiver.report import plural

ANSWER_SECONDS = 5
# postgres_fdw keeps a cancelled statement's locks for up to 30 s, while it waits for the archive.
LET_GO_SECONDS = 35
# libpq fails at once on a service that it does not know, and the application's error quotes this.
_BLOCK = "the archive is down; see archiver offline"
# Connections, resources, timeouts and shutdowns, I/O. With any other error the archive answered.
_DOWN_STATES = ("08", "53", "57", "58")


def why_down(context: Context, archive: str, *reads: Sql) -> str:
    """Why the application cannot use an archive now, or "" if it can. It asks through the link.

    `reads` are further queries that must be answered in time.
    """
    session = context.session(PRIMARY, Purpose.HELPER)
    # A new connection can be given up at once. An old one would first try to cancel its query.
    session.close()
    try:
        for query in (origin.link_query(archive), *reads):
            origin.read_through_link(session, query, ANSWER_SECONDS)
    except UnreachableError:
        raise
    except DatabaseError as error:
        if error.is_a(errors.QueryCanceled):
            return f"it did not answer in {ANSWER_SECONDS} s"
        if (getattr(error.__cause__, "sqlstate", None) or "").startswith(_DOWN_STATES):
            return (error.detail or error.message).splitlines()[0]
    return ""


def hangs(context: Context, archive: str) -> bool:
    """Whether it is down, or does not answer for a partition on which a statement is waiting."""
    tables = {table for waiting in _waiting(context, archive) for table in waiting.tables}
    reads = [sql("SELECT FROM {} LIMIT 1", raw(table)) for table in sorted(tables)]
    return bool(why_down(context, archive, *reads))


@contextmanager
def cut_off(context: Context, archive: str, *, dry_run: bool) -> Iterator[None]:
    """Keep every statement from waiting on an archive that is known to be down."""
    if dry_run:
        if stuck := _waiting(context, archive):
            count = plural(len(stuck), "statement")
            context.report.result(f"would cancel {count} waiting for archive {archive}")
        yield
        return
    servers = _servers(context, archive)
    with claiming_table(context, Name(SCHEMA, servers[0].name), servers[0].oid):
        try:
            block = "ALTER SERVER {} OPTIONS (ADD service {})"
            free = [s for s in servers if not any(o.startswith("service=") for o in s.options)]
            context.primary.run(*(sql(block, ident(server.name), _BLOCK) for server in free))
            _cancel_waiting(context, archive)
            yield
        finally:
            with suppress(UnreachableError):  # `reopen` will see to it
                _unblock(context, archive)


def reopen(context: Context) -> None:
    """Unblock the links that a killed `offline` has left blocked."""
    for archive in context.config.archives:
        servers = _servers(context, archive)
        if servers and holder(context.primary, servers[0].oid) is None:
            _unblock(context, archive)


def _servers(context: Context, archive: str) -> list[Any]:
    """Format 1 had one for each table, and those stay until a run has reached the archive."""
    return context.primary.rows(load("setup/link_servers", archive=archive))


def _unblock(context: Context, archive: str) -> None:
    blocked = [s for s in _servers(context, archive) if f"service={_BLOCK}" in s.options]
    unblock = "ALTER SERVER {} OPTIONS (DROP service)"
    context.primary.run(*(sql(unblock, ident(server.name)) for server in blocked))


def _waiting(context: Context, archive: str, *cancelled: str) -> list[Any]:
    query = load("archive/waiting_on_link", archive=archive, cancelled=list(cancelled))
    return context.primary.rows(query)


def _cancel_waiting(context: Context, archive: str) -> None:
    """Cancel each statement that waits on the link, and wait until it has let go of its locks."""
    cancelled: set[str] = set()
    refused: set[str] = set()
    give_up = time.monotonic() + LET_GO_SECONDS
    while True:
        context.pause(0.1)  # for one that set out just before the link was blocked
        stuck = [s for s in _waiting(context, archive, *cancelled) if s.statement not in refused]
        if not stuck or time.monotonic() > give_up:
            break
        for one in stuck:
            if one.statement not in cancelled:
                (cancelled if _cancel(context, archive, one) else refused).add(one.statement)
    if cancelled:
        count = plural(len(cancelled), "statement")
        context.report.result(f"cancelled {count} waiting for archive {archive}")
    if stuck:
        context.report.warning(
            f"process {stuck[0].pid} was cancelled, but keeps its locks until archive {archive}"
            " confirms that; stop or kill the archive's PostgreSQL, or cut its network"
        )


def _cancel(context: Context, archive: str, stuck: Any) -> bool:
    try:
        context.primary.execute(sql("SELECT pg_cancel_backend({})", stuck.pid))
    except DatabaseError as error:
        if not error.is_a(errors.InsufficientPrivilege):
            raise
        context.report.warning(
            f"may not cancel process {stuck.pid} of {stuck.role}, which waits for archive"
            f" {archive}; as a superuser, run SELECT pg_cancel_backend({stuck.pid}). To allow it"
            " for all but superusers, GRANT pg_signal_backend to the role in the primary's dsn,"
            " as `archiver init` does"
        )
        return False
    return True
