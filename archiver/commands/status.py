"""`status`: every partition's tier, rows and bytes. The fields are those of the JSON format."""

from dataclasses import dataclass, replace
from datetime import datetime

from archiver.archive import local_sizes, sizes
from archiver.archive.overview import TableState, observe_all
from archiver.archive.sizes import Size
from archiver.convert.leftovers import leftovers
from archiver.db import Context
from archiver.db.sql import Name
from archiver.errors import ArchiverError
from archiver.journal import installation, store
from archiver.journal.records import ArchivedTable, Run, TrashedTable
from archiver.periods import BEGINNING, END, Span
from archiver.rollups.records import rollup_sizes
from archiver.tables.model import Partition, Table
from archiver.tables.observe import configured


@dataclass(frozen=True)
class PartitionStatus:
    name: str
    period: str
    start: datetime | None
    end: datetime | None
    tier: str
    archive: str | None
    layout: str | None
    rows: int | None
    rows_exact: bool
    bytes: int | None
    bytes_source: str | None  # compsize or apparent
    original_bytes: int | None
    tablespace: str | None = None  # of a clustered partition in its table's `tablespace`

    @property
    def saved_bytes(self) -> int | None:
        if self.bytes is None or self.original_bytes is None:
            return None
        return self.original_bytes - self.bytes


@dataclass(frozen=True)
class TableStatus:
    name: str
    covered_until: datetime | None
    partitions: list[PartitionStatus]
    rollups: dict[str, int]  # the bytes of each


@dataclass(frozen=True)
class Status:
    tables: list[TableStatus]
    archives: dict[str, bool]  # whether each can be used
    last_run: Run | None
    warnings: list[str]


def status(
    context: Context, only: str | None = None, *, measure: bool = False
) -> tuple[Status, list[ArchiverError]]:
    """The status, and the errors of the tables that it lacks. `measure` runs compsize afresh."""
    installation.require(context.primary)
    overview = observe_all(context, *configured(context, only))
    copies = [
        archived
        for observed in overview.tables
        for archived in (*(p.archived for p in observed.table.partitions), *observed.table.trash)
        if isinstance(archived, ArchivedTable)
    ]
    measured = sizes.measure(context, copies, overview.inventories, again=measure)
    local = local_sizes.measure(context, (state.table for state in overview.tables), again=measure)
    warnings = [error.message for error in overview.closed.values()]
    if offline := sum(archived.state == "offline" for archived in copies):
        warnings.append(
            f"{offline} OFFLINE: archived rows are MISSING from queries until `archiver online`"
        )
    for tier, found in (("archived", measured.values()), ("clustered", local.values())):
        for reason in sorted({str(size.unmeasured) for size in found if size.unmeasured}):
            warnings.append(f"{tier} sizes are apparent, before any compression: {reason}")
    for observed in overview.tables:
        warnings += leftovers(context.primary, observed.table.name).values()
    tables = [_table(context, observed, measured, local) for observed in overview.tables]
    archives = {name: name not in overview.closed for name in context.config.archives}
    last_run = next(iter(store.recent_runs(context.primary)), None)
    return Status(tables, archives, last_run, warnings), overview.errors


def _table(
    context: Context, observed: TableState, measured: dict[str, Size], local: dict[Name, Size]
) -> TableStatus:
    table = observed.table

    def on_archive(name: str, span: Span, tier: str, archived: ArchivedTable) -> PartitionStatus:
        size, stored = measured.get(archived.id), observed.stored.get(archived.name)
        late = observed.late.get(span) if tier == "archived" else None
        return PartitionStatus(
            name,
            table.calendar.label(span),
            *_limits(span),
            tier,
            archived.archive,
            archived.layout,
            rows=archived.rows + (stored.net_rows if stored else 0) + (late.rows if late else 0),
            rows_exact=stored is not None,
            bytes=size.bytes if size else None,
            bytes_source=size.source if size else None,
            original_bytes=archived.original_bytes,
        )

    partitions = [
        on_archive(trashed.name, table.span(trashed.bound), "trash", trashed)
        if isinstance(trashed, ArchivedTable)
        else _in_local_trash(table, trashed)
        for trashed in sorted(table.trash, key=lambda trashed: table.span(trashed.bound))
    ]
    partitions += [
        on_archive(str(p.name), p.span, p.tier, p.archived)
        if p.archived
        else _not_archived(table, p, local.get(p.name))
        for p in table.children
    ]
    rollups = rollup_sizes(context.primary, table.name)
    return TableStatus(str(table.name), table.covered_until(context.now), partitions, rollups)


def _not_archived(table: Table, partition: Partition, size: Size | None = None) -> PartitionStatus:
    """`size` is given for one in the table's tablespace."""
    period, local = table.calendar.label(partition.span), partition.is_local
    if partition in table.fallbacks:
        period = f"catch-all {period}" if partition.is_catch_all else "default"
    return PartitionStatus(
        str(partition.name),
        period,
        *_limits(partition.span),
        partition.tier,
        archive=None,
        layout=None,
        rows=partition.estimated_rows if local else None,
        rows_exact=False,
        bytes=size.bytes if size else partition.bytes if local else None,
        bytes_source=size.source if size else "apparent" if local else None,
        original_bytes=partition.original_bytes if partition.tier == "clustered" else None,
        tablespace=partition.tablespace if size else None,
    )


def _in_local_trash(table: Table, trashed: TrashedTable) -> PartitionStatus:
    like = Partition(trashed.relation, trashed.bound, table.span(trashed.bound))
    return replace(_not_archived(table, like), tier="trash", rows=None, bytes=trashed.bytes)


def _limits(span: Span) -> tuple[datetime | None, datetime | None]:
    return span.start if span.start > BEGINNING else None, span.end if span.end < END else None
