"""What rollups need when a period's rows leave the table, or come back to it."""

from collections.abc import Callable
from datetime import datetime

from archiver.db import PRIMARY, Context, Session, UnreachableError
from archiver.db.sql import Sql, sql
from archiver.errors import ArchiverError, DisturbedError
from archiver.journal import installation
from archiver.journal.records import ArchivedTable, TrashedTable
from archiver.periods import Span
from archiver.rollups import fill, sources
from archiver.rollups.records import ROLLED
from archiver.tables.model import ConfiguredTable, Partition, Table
from archiver.tables.observe import observe


def is_complete(context: Context, configured: ConfiguredTable, span: Span) -> bool:
    """Whether the rollups have all of a partition, but for late writes, which are quick to mend."""
    if not configured.config.rollups:
        return True
    table = observe(context, configured)
    partition = table.at(span)
    try:
        found, source = fill.current(context, table, table.config.rollups, partition)
        if found:
            found.require_possible(context)
    except UnreachableError:
        raise
    except ArchiverError:  # `run` has reported why they cannot be kept
        return False
    if found is None or source is None:
        return False
    return found.rolled_until(source) == found.due_until(source)


def before_drop(
    context: Context, table: Table, partition: Partition, purge_at: datetime
) -> Callable[[Session], None]:
    """Mend a partition's buckets. Returns the last step for the transaction that drops it.

    That step raises DisturbedError if there has been another write.
    """
    source = None
    if table.config.rollups:
        fill.roll_up(context, table, table.config.rollups, partition)
        source = fill.current(context, table, table.config.rollups, partition)[1]
    namespace = installation.namespace(context)

    def is_touched(session: Session) -> bool:
        if source is None or source.record is None:
            return False
        for place in source.places or ():
            if place.server is PRIMARY:  # by oid, since it is in the trash by now
                if session.has_rows(sql("archiver.touched WHERE relation = {}", place.oid)):
                    return True
            else:
                now = sources.look(context.session(place.server), [place.relation], namespace)
                if now[place.relation].notes != source.record.seen:
                    return True
        return False

    def close(session: Session) -> None:
        if is_touched(session):
            raise DisturbedError(
                f"{table.label(partition.span)} was written to as it was being dropped",
                hint="the next `archiver run` mends its rollups, and drops it",
            )
        # A period that is final already keeps the record of the rows that it was computed from.
        mark = (
            "UPDATE archiver.rolled SET purge_at = {} WHERE parent = {}::regclass AND bound = {}"
            " AND NOT final AND purge_at IS NULL"
        )
        session.execute(sql(mark, purge_at, table.name.quoted, partition.bound))

    return close


def purged(table: Table, trashed: ArchivedTable | TrashedTable) -> Sql:
    """The statement that makes a period's buckets final. Run it before its rows are deleted."""
    match = {"parent": table.name, "bound": trashed.bound, "purge_at": trashed.purge_at}
    return ROLLED.update(match, final=True)


def restored(session: Session, table: Table, span: Span) -> list[Sql]:
    """The statements that have a period rolled up again, when its rows come back from elsewhere."""
    return [
        ROLLED.delete(parent=table.name, bound=record.bound)
        for record in ROLLED.read(session, parent=table.name, is_fallback=False)
        if span.contains(table.span(record.bound))
    ]
