"""Bringing the rollups up to date with one partition."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from archiver.archive import verify
from archiver.archive.following import StoredSchema
from archiver.archive.projection import from_archive
from archiver.buckets import Width
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.sql import Name, Sql, load, sql
from archiver.errors import BusyError, DisturbedError
from archiver.journal import installation
from archiver.journal.records import ArchivedTable
from archiver.periods import BEGINNING, END, Span
from archiver.rollups import compute, watch
from archiver.rollups.records import ROLLED
from archiver.rollups.sources import Source
from archiver.rollups.survey import Survey, survey
from archiver.tables.model import Partition, Table
from archiver.tables.observe import column_names, occupied

# In a longer partition, as in a catch-all, we first look where the rows are.
LONGEST_DENSE_SPAN = timedelta(days=32)
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)

# A session, and a FROM item there with the parent's columns.
Rows = tuple[Session, Sql]


def roll_up(context: Context, table: Table, widths: Sequence[Width], partition: Partition) -> int:
    """Fill and mend a partition's buckets. Returns how many rows it wrote.

    The caller must have claimed the table.
    """
    found, source = current(context, table, widths, partition)
    if not (found and source and (until := found.due_until(source)) and found.backlog(source)):
        return 0
    try:
        watch.start(context, table, source, until)
    except BusyError:  # new buckets have to wait, but the old ones can be mended
        if rolled := found.rolled_until(source):
            _fill(context, found, source, rolled)
        raise
    found, source = current(context, table, widths, partition)
    if not (found and source and source.is_watched):
        raise _disturbed(table)
    return _fill(context, found, source, until)


def current(
    context: Context, table: Table, widths: Sequence[Width], partition: Partition
) -> tuple[Survey | None, Source | None]:
    """A fresh survey, and the partition's source unless it is out of reach."""
    archives = [partition.archived.archive] if partition.archived else []
    for archive in archives:
        installation.open_archive(context, archive)
    found = survey(context, table, widths, archives)
    if found and found.changes:
        raise _disturbed(table)
    source = found.source(partition) if found else None
    return found, source if source and source.places is not None else None


def is_prepared(context: Context, table: Table, widths: Sequence[Width]) -> bool:
    """Whether the rollup tables are there, in the parent's present shape."""
    found = survey(context, table, widths)
    return found is not None and not found.changes


def prepare(context: Context, table: Table, widths: Sequence[Width]) -> list[str]:
    """Make and alter the rollup tables as need be. Returns what it did."""
    found = survey(context, table, widths)
    for change in found.changes if found else ():
        change.apply(context)
    return list(dict.fromkeys(change.doing for change in found.changes)) if found else []


def _disturbed(table: Table) -> DisturbedError:
    return DisturbedError(
        f"{table.name} was altered while it was being rolled up", hint="run the same command again"
    )


def _fill(context: Context, found: Survey, source: Source, until: datetime) -> int:
    table, places, rolled = found.table, source.places or (), found.rolled_until(source)
    rows = list(_rows(context, table, source))
    writer = context.session(PRIMARY, Purpose.WRITER)
    seen = next((dict(place.notes) for place in places if place.server is not PRIMARY), {})
    done = {"until": until, "spans": source.hash_before(until), "covers": sorted(found.covers)}
    with giving_way(context, writer, *{session for session, _ in rows}), writer.transaction():
        # Notes are taken before rows are read, so a write that the scan misses leaves its note.
        local = [place.oid for place in places if place.server is PRIMARY]
        hours = {*writer.column(load("rollups/take_notes", relations=local)), *source.touched}
        dirty = None if rolled is None else [Span(rolled, until), *_spans_of(hours)]
        writer.execute(ROLLED.update({"parent": table.name, **source.key}, **done, seen=seen))
        [record] = ROLLED.read(writer, parent=table.name, **source.key)
        after = [replace(s, record=record) if s is source else s for s in found.sources]
        return recompute(writer, replace(found, sources=after), rows, source.spans, until, dirty)


def recompute(
    writer: Session,
    found: Survey,
    rows: Sequence[Rows],
    spans: Sequence[Span],
    until: datetime,
    dirty: Collection[Span] | None = None,
) -> int:
    """In the writer's transaction, replace the buckets of the dirty times, or all in `spans`."""
    table, replacing = found.table, spans if dirty is None else ()
    wanted = [compute.common(s, Span(BEGINNING, until)) for s in spans if s.start < until]
    if dirty is None:
        dirty = [*compute.ends_of(spans), *_occupied(table, rows, wanted)]
    dirty = [span for span in dirty if span.start < span.end]
    work = {r: compute.portions(found.shape, r, dirty, spans, until) for r in found.rollups}
    batch = compute.Batch(writer, found.shape, work)
    for reader, item in rows:
        batch.scan(reader, item)
    if column_names(writer, table.name) != table.column_names:
        raise _disturbed(table)
    return batch.write(replacing, found.is_settled)


def _occupied(table: Table, rows: Sequence[Rows], spans: Sequence[Span]) -> Iterator[Span]:
    """Spans that hold all the rows, and not much more."""
    if sum((span.end - span.start for span in spans), timedelta()) <= LONGEST_DENSE_SPAN:
        yield from spans
        return
    for reader, item in rows:
        for span, _ in occupied(reader, item, table.key):
            if span.start > BEGINNING and span.end < END:
                yield Span(span.start, span.end + timedelta.resolution)


def _spans_of(hours: Iterable[int]) -> Iterator[Span]:
    hour = timedelta(hours=1)
    for n in hours:
        if BEGINNING - _UNIX < n * hour < END - _UNIX:
            # An integer division rounds the last second before 1970, or before an hour then, up.
            yield Span(_UNIX + n * hour - timedelta(seconds=n <= 0), _UNIX + (n + 1) * hour)


def _rows(context: Context, table: Table, source: Source) -> Iterator[Rows]:
    partition = source.partition
    for place in source.places or ():
        if place.server is PRIMARY:
            yield context.session(PRIMARY, Purpose.READER), sql("{}", place.relation)
    if partition.archived:
        yield archived_rows(context, table, partition.archived, partition.name)


def archived_rows(context: Context, table: Table, archived: ArchivedTable, local: Name) -> Rows:
    """The rows of an archived table. `local` is its foreign table or, in the trash, the parent."""
    stored = verify.stored_definition(context, archived, table.label(table.span(archived.bound)))
    schema = StoredSchema.present(context.primary, table.name, local, archived)
    columns = table.parent.stored_columns
    reading = from_archive(context.session(archived.archive), stored, schema, columns)
    reader = context.session(archived.archive, Purpose.READER)
    return reader, replace(reading, lacks_types=True).rows()
