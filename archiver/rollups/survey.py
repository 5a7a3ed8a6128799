"""A table's rollups as they are now, and what they need. It changes nothing."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from archiver.buckets import Width
from archiver.db import Context
from archiver.periods import Span
from archiver.report import plural
from archiver.rollups import records, shape, sources, tables, watch
from archiver.rollups.records import ROLLED, Rolled, Rollup
from archiver.rollups.shape import Shape
from archiver.rollups.sources import Source
from archiver.rollups.tables import Change
from archiver.tables.model import Partition, Table


@dataclass(frozen=True)
class Survey:
    shape: Shape
    rollups: Sequence[Rollup]  # the configured ones that exist, the narrowest first
    sources: Sequence[Source]
    final: Sequence[Rolled]
    changes: Sequence[Change]  # due before anything is rolled up
    now: datetime  # comparable with the table's bounds

    @property
    def table(self) -> Table:
        return self.shape.table

    @cached_property
    def covers(self) -> frozenset[str]:
        """What a source must have filled. One that lacks any of it is rolled up again."""
        values = (f"{f.id} {f.type}" for f in self.shape.fields if f.role == "min")
        return frozenset([*(rollup.id for rollup in self.rollups), *values])

    @cached_property
    def horizon(self) -> datetime:
        """Where the last closed bucket ends."""
        return max(w.bucket_at(self.now, self.shape.zone).start for w in self.shape.widths)

    def require_possible(self, context: Context) -> None:
        """Raise if the configured rollups are refused."""
        if self.shape.widths:
            tables.refuse(context.primary, self.shape, self.rollups)

    def source(self, partition: Partition) -> Source | None:
        return next((s for s in self.sources if s.partition.name == partition.name), None)

    def due_until(self, source: Source) -> datetime | None:
        return source.due_until(self.horizon, self.now) if self.shape.widths else None

    def rolled_until(self, source: Source) -> datetime | None:
        """How far a source needs no more than the mending of the hours that were touched."""
        return source.rolled_until(self.covers) if source.is_watched else None

    def backlog(self, source: Source) -> str:
        """Why a source is due, if it is."""
        due, rolled = self.due_until(source), self.rolled_until(source)
        if due is None:
            return ""
        if rolled is None or len(self.rollups) < len(self.shape.widths):
            return "it has changed as a whole" if source.record else "it is not rolled up yet"
        if touched := source.touched:
            return f"late writes touched {plural(len(touched), 'hour')}"
        return "buckets have closed" if rolled < due else ""

    def is_settled(self, bucket: Span) -> bool:
        """Whether every partition that has a share of a bucket has given its part."""
        for source in self.sources:
            if ends := [min(s.end, bucket.end) for s in source.spans if s.overlaps(bucket)]:
                until = source.rolled_until(self.covers)
                if until is None or until < max(ends):
                    return False
        return True


def survey(
    context: Context, table: Table, widths: Sequence[Width], archives: Collection[str] = ()
) -> Survey | None:
    """None if there is nothing to look after.

    `widths` are those to fill. Partitions on other archives than the given ones are out of reach.
    """
    session = context.primary
    existing, lost = records.read_rollups(session, table.name)
    if table.groups or not (widths or existing or lost):  # a group hides its partitions
        return None
    rolled = ROLLED.read(session, parent=table.name) if existing else []
    oids = sources.read_leaves(session, table)[0]
    final = records.final_periods(table, rolled, oids)
    chosen = shape.choose(session, table, widths, existing, fixed=bool(final) or not widths)
    rolled = [] if tables.starts_over(chosen, existing) else rolled
    found = list(sources.find(context, table, rolled, records.spans_of(table, final), archives))
    changes = [
        *_forgetting_lost(table, lost, of_all=not existing),
        *_bookkeeping(table, rolled, final, found),
        *tables.changes(chosen, existing),
        *(() if widths else watch.stopping(found)),
    ]
    configured = [rollup for rollup in existing if rollup.width in widths]
    return Survey(chosen, configured, found, final, changes, table.calendar.now(context.now))


def _forgetting_lost(table: Table, lost: Sequence[str], *, of_all: bool) -> Iterator[Change]:
    if lost:
        again = [ROLLED.delete(parent=table.name)] if of_all else []
        doing = f"forgetting {plural(len(lost), 'rollup')} that someone has dropped or renamed"
        yield Change(doing, [*tables.forget(lost), *again])


def _bookkeeping(
    table: Table, rolled: Sequence[Rolled], final: Sequence[Rolled], found: Sequence[Source]
) -> Iterator[Change]:
    """Write down which periods have gone or come back, and forget what has been replaced."""
    live = {source.record.bound for source in found if source.record}
    trash = {(trashed.bound, trashed.purge_at) for trashed in table.trash}
    statements = []
    for record in (r for r in rolled if not r.is_fallback and (r.bound, r.purge_at) not in trash):
        match = {"parent": table.name, "bound": record.bound}
        is_final = record in final
        if not is_final and record.bound not in live:
            statements.append(ROLLED.delete(**match))
        elif record.final != is_final or (record.purge_at and not is_final):
            statements.append(ROLLED.update(match, final=is_final, purge_at=None))
    if statements:
        yield Change("noting which partitions have gone or come back", statements)
