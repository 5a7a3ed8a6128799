"""Findings about dropping."""

from collections.abc import Iterator
from datetime import datetime

from archiver.db import Context, Session, clocks
from archiver.errors import ArchiverError
from archiver.health.finding import Finding, warning
from archiver.tables.model import Table


def no_longer_expired(table: Table, now: datetime) -> Iterator[Finding]:
    """What was dropped under a shorter drop_after, or a wrong clock. It is never purged."""
    for span in sorted({table.span(trashed.bound) for trashed in table.trash}):
        if not table.calendar.is_past(span, table.config.drop_after, now):
            yield warning(
                f"{table.label(span)} is kept in the trash, as it is not past drop_after",
                "put it back with `archiver undrop`",
            )


def without_parent(session: Session) -> Iterator[Finding]:
    query = (
        "SELECT name, bound FROM archiver.trash, concat('archiver.trash_', id) AS name"
        " WHERE to_regclass(name) IS NOT NULL"
        " AND NOT EXISTS (SELECT FROM pg_class WHERE oid = parent)"
    )
    for row in session.rows(query):
        yield warning(
            f"{row.name}, once a partition {row.bound}, has lost its parent and is never purged",
            f"DROP TABLE {row.name}, if you do not need its rows",
        )


def disagreeing_clocks(context: Context) -> Iterator[Finding]:
    try:
        if any(table.drop_after for table in context.config.tables.values()):
            clocks.require_agreement(context)
    except ArchiverError as error:
        yield warning(error.message, error.hint)
