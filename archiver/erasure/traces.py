"""Where values outlast their rows: in planner statistics, and in the logs of changes."""

from collections.abc import Callable

from archiver.archive.statistics import analyze_parent
from archiver.catalog.servers import has_superuser_procedure
from archiver.db import PRIMARY, Context, Purpose, ServerId, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Name, load, sql
from archiver.errors import ArchiverError, BusyError
from archiver.journal import installation
from archiver.journal.installation import SCHEMA
from archiver.tables.model import Table


def forget_statistics(schema: str) -> Name:
    """The procedure that `init` installs for this in our schema on each server."""
    return Name(schema, "forget_statistics")


def renew_statistics(
    session: Session, schema: str, table: Name, analyze: Callable[[], object] | None = None
) -> None:
    """Leave a table no statistics but those of its present rows. `schema` is ours."""
    analyze = analyze or (lambda: session.execute(sql("ANALYZE {}", table)))
    analyze()
    if not session.value(load("erasure/stale_statistics", table=table.quoted)):
        return
    forget = forget_statistics(schema)
    if not has_superuser_procedure(session, forget):
        option = "--primary-admin" if session.server is PRIMARY else "--archive-admin"
        raise ArchiverError(
            f"cannot remove the old statistics of {table} on {session.label}",
            detail="ANALYZE does not replace them, as it finds no rows there or is told not to.",
            hint=f"run `archiver init {option} DSN` with a superuser, then this command again",
        )
    session.execute(sql("CALL {}({})", forget, table.quoted))
    analyze()


def renew_parents_statistics(context: Context, table: Table) -> None:
    reader = context.session(PRIMARY, Purpose.READER)

    def analyze() -> None:
        with reader.transaction():  # or it would skip a parent that another session has locked
            reader.execute(sql("LOCK ONLY {} IN SHARE UPDATE EXCLUSIVE MODE", table.name))
            analyze_parent(context, table)

    renew_statistics(reader, SCHEMA, table.name, analyze)


def empty_log(context: Context, server: ServerId) -> None:
    """Its file has the rows that were written during past relocations, as dead ones."""
    log = Name(SCHEMA if server is PRIMARY else installation.namespace(context), "log")

    def truncate(session: Session) -> None:
        if session.has_rows(log):
            raise BusyError(
                "it has the changes of a table that is being copied",
                hint="run this again when that is done; `archiver run` ends interrupted work",
            )
        session.execute(sql("TRUNCATE {}", log))

    with_locks(context, f"emptying {log}", [log], truncate, server=server)
