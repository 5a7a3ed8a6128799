"""Giving a period a partition of its own, and giving a dropped period back to a catch-all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from archiver.carve import concurrently, in_place, rewrite
from archiver.carve.cut import MAX_NEW_PARTITIONS, Also, Cut, for_periods, new_partitions
from archiver.carve.staging import staged_empties
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way, require_lockable
from archiver.db.sql import Name, Sql, sql
from archiver.errors import BusyError
from archiver.periods import Span
from archiver.schema import ddl, exchange, obstacles
from archiver.tables.model import Bounds, Partition, Table, gaps
from archiver.tables.observe import observe, occupied

# How long to try for the parent's exclusive lock where there is a way without it.
BRIEF_PATIENCE = 2.0


@dataclass(frozen=True)
class Carved:
    name: Name
    moved: int = 0  # rows, to this partition and to any others that were made along with it
    source: Name | None = None


def carve(
    context: Context,
    table: Table,
    span: Span,
    *,
    along: Sequence[Span] = (),
    also: Callable[[Session, Name], object] | None = None,
) -> Carved:
    """Make a local partition for `span`, with the rows that a catch-all or the default has of it.

    The application waits no longer than the lock budget, however many rows those are. `also` is
    called with the new partition's name in the transaction that attaches it; writers are locked
    out, and it must be quick. Spans in `along` are wanted too, and are made where that saves work.
    """
    doing, source = f"creating {table.label(span)}", table.fallback_for(span)
    along = [
        s for s in along if s != span and table.fallback_for(s) is source and not table.find(s)
    ]
    if source and source.sealed:
        return _replace_catch_all(context, table, source, [span, *along], doing)
    cut = for_periods(context, table, [span])
    name = cut.new[0].name

    def then(session: Session) -> None:
        if also:
            also(session, name)

    if source is None or also or not concurrently.is_possible(context, table, source):
        if source and (waiting := _with_rows(context, table, source, along)):
            cut = for_periods(context, table, [span, *waiting[: MAX_NEW_PARTITIONS - 1]])
        return Carved(name, apply(context, cut, doing, then), source.name if source else None)
    try:
        patience = min(BRIEF_PATIENCE, context.lock_patience)
        return Carved(name, apply(context, cut, doing, patience=patience), source.name)
    except BusyError:
        return _replace_catch_all(context, table, source, [span, *along], doing)


def apply(
    context: Context,
    cut: Cut,
    doing: str,
    also: Also = lambda session: None,
    patience: float | None = None,
) -> int:
    """Make a cut in the way that suits it. Returns how many rows it moved."""
    table, source = cut.table, cut.source
    if source is None or not source.is_local:
        return in_place.apply(context, cut, doing, also)
    if cut.kept is None:
        in_the_way = obstacles.find(
            context.primary, source.name, table.name, obstacles.WHEN_DETACHING
        )
        obstacles.refuse(f"replace {source.name}", in_the_way)
    reader = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, reader):
        moves, large = cut.has_rows_to_move(reader), not exchange.is_small(reader, source.name)
    # The check that spares a large source its scan refuses rows, which only the future can afford.
    present = table.calendar.now(context.now)
    in_future = all(table.span(like.bound or "").start > present for like in cut.new)
    wants_copy = moves or (large and not in_future)
    if wants_copy and cut.new and not rewrite.in_the_way(context.primary, table, source):
        return rewrite.apply(context, cut, source, doing, also)
    if source.is_catch_all and patience is None:
        require_lockable(context, doing, [table.name, source.name])
    return in_place.apply(context, cut, doing, also, prove=large and not moves, patience=patience)


def _with_rows(
    context: Context, table: Table, source: Partition, spans: Sequence[Span]
) -> list[Span]:
    """Those of the spans that have rows in the source. One copy of it can serve them all."""
    if not spans or not source.is_local or rewrite.in_the_way(context.primary, table, source):
        return []
    reader = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, reader):
        found = occupied(reader, sql("{}", source.name), table.key)
    return [s for s in spans if any(s.start <= at.start < s.end for at, _ in found)]


def _replace_catch_all(
    context: Context, table: Table, source: Partition, spans: Sequence[Span], doing: str
) -> Carved:
    concurrently.remove(context, table, source, doing)
    table = observe(context, table.configured)
    new = new_partitions(context.primary, table, spans, gaps(source.span, spans))
    for like in new:
        in_place.apply(context, Cut(table, None, (like,)), doing)
    return Carved(new[0].name)


def cover(context: Context, table: Table, span: Span) -> list[Name]:
    """Make catch-alls for the holes within a span, after finishing an interrupted removal."""
    doing = f"covering {table.label(span)}"
    for sealed in (p for p in table.catch_alls if p.sealed and p.span.overlaps(span)):
        concurrently.remove(context, table, sealed, doing)
    concurrently.drop_detached(context)
    table = observe(context, table.configured)
    new = new_partitions(context.primary, table, (), [h for h in table.holes if h.overlaps(span)])
    for like in new:
        in_place.apply(context, Cut(table, None, (like,)), doing)
    return [like.name for like in new]


@contextmanager
def giving_back(
    context: Context, table: Table, span: Span
) -> Iterator[tuple[list[Name], list[Sql]]]:
    """For dropping the partition of `span`: what else to lock, and what to run after its DETACH.

    The statements give its time to a catch-all. There are none unless the table has catch-alls.
    """
    session = context.primary
    usable = [p for p in table.catch_alls if not (p.sealed or p.detaching)]
    below = next((p for p in usable if p.span.end == span.start), None)
    above = next((p for p in usable if p.span.start == span.end), None)
    widened = below or above
    if table.default or not table.catch_alls:
        yield [], []
    elif widened is None:
        new = new_partitions(session, table, catch_all=[span])
        with staged_empties(session, table, new) as [(_, install)]:
            yield [], install
    else:
        merged = [above] if below and above and _can_go(session, table, above) else []
        if not exchange.is_small(session, widened.name):
            inside = Bounds.parse(widened.bound).condition(table.key)
            exchange.prove_bounds(context, widened.name, inside)
        yield [p.name for p in (widened, *merged)], list(_widen(table, widened, span, merged))


def _can_go(session: Session, table: Table, catch_all: Partition) -> bool:
    name = catch_all.name
    return (
        exchange.is_small(session, name)
        and not session.has_rows(name)
        and not obstacles.find(session, name, table.name, obstacles.WHEN_DETACHING)
    )


def _widen(table: Table, kept: Partition, span: Span, merged: list[Partition]) -> Iterator[Sql]:
    yield ddl.detach(table.name, kept.name)
    for other in merged:  # it was empty a moment ago
        yield ddl.detach(table.name, other.name)
        yield ddl.copy_rows(kept.name, other.name, table.parent.columns)
        yield sql("DROP TABLE {}", other.name)
    spans = [span, kept.span, *(other.span for other in merged)]
    whole = Span(min(s.start for s in spans), max(s.end for s in spans))
    yield ddl.attach(table.name, kept.name, table.bounds_for(whole).clause())
    yield ddl.drop_bounds(kept.name)
