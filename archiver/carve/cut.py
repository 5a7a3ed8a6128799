"""A cut: the new partitions that take over times from a catch-all or the default partition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from archiver.catalog.definition import Definition, describe, distinct
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.sql import Name, Sql, ident, join, raw, sql
from archiver.periods import END, Span
from archiver.schema import catch_alls, naming, partitions
from archiver.tables.model import CATCH_ALL_MARK, Bounds, Partition, Table, gaps

# More partitions than this may not be attached within one lock budget.
MAX_NEW_PARTITIONS = 6

# More work for the transaction that attaches the new partitions.
Also = Callable[[Session], object]


@dataclass(frozen=True)
class Cut:
    table: Table
    source: Partition | None  # what has the rows of these times now; None if they are refused
    new: tuple[Definition, ...]
    kept: str | None = None  # the source's bound afterwards; None if nothing is left of it

    def inside(self, like: Definition) -> Sql:
        """The condition for the rows of one new partition."""
        return Bounds.parse(like.bound or "").condition(self.table.key)

    @property
    def staying(self) -> Sql:
        """The condition for the rows that stay in the source."""
        if self.kept is None:
            return raw("false")
        if self.kept == "DEFAULT":
            return sql("NOT ({})", join([*map(self.inside, self.new), raw("false")], " OR "))
        return Bounds.parse(self.kept).condition(self.table.key)

    def has_rows_to_move(self, session: Session) -> bool:
        if self.source is None or not self.source.is_local:
            return False
        return session.has_rows(sql("{} WHERE NOT ({})", self.source.name, self.staying))


def for_periods(context: Context, table: Table, spans: Sequence[Span]) -> Cut:
    """The cut that gives partitions to some periods, which all have the same fallback."""
    session, source = context.primary, table.fallback_for(spans[0])
    periods = new_partitions(session, table, periods=spans)
    if source is None or source is table.default:
        return Cut(table, source, periods, source.bound if source else None)
    if not (rest := gaps(source.span, spans)):
        return Cut(table, source, periods)
    is_future = source.span.start > table.calendar.now(context.now)
    if is_future:
        rest += clear_of_rows(context, table, source, rest.pop())
    kept = rest.pop(-1 if is_future or source.span.end == END else 0)
    others = new_partitions(session, table, catch_all=rest)
    return Cut(table, source, (*periods, *others), table.bounds_for(kept).clause())


def clear_of_rows(context: Context, table: Table, source: Partition, span: Span) -> list[Span]:
    """A future span of the source, cut in two where the period of its first row begins."""
    reader, key = context.session(PRIMARY, Purpose.READER), table.key
    inside = table.bounds_for(span).condition(key)
    query = sql("SELECT min({})::text FROM {} WHERE {}", ident(key.column), source.name, inside)
    with giving_way(context, reader):
        first = reader.value(query)
    return catch_alls.clear_of_rows(table.calendar, span, first and key.instant(first))


def new_partitions(
    session: Session, table: Table, periods: Sequence[Span] = (), catch_all: Sequence[Span] = ()
) -> tuple[Definition, ...]:
    """What new partitions and catch-alls are to be: like the parent and the newest hot one."""
    models = [p for p in table.partitions if p.tier == "hot" and not p.subpartitioned]
    sibling = describe(session, models[-1].name) if models else None
    own = [i.unnamed() for i in sibling.indexes if i.plain or i.enforces] if sibling else []
    indexes = tuple(distinct([*own, *partitions.required_indexes(table)]))
    made: list[Definition] = []

    def add(name: Name, span: Span, comment: str | None) -> None:
        like = partitions.child_of(table.parent, name, table.bounds_for(span).clause(), sibling)
        made.append(replace(like, indexes=indexes, comment=comment))

    pattern = naming.pattern_of(session, table)
    for span in periods:
        taken = [like.name for like in made]
        add(naming.partition_name(session, pattern, table.calendar, span, taken), span, None)
    for span in catch_all:
        taken = [like.name for like in made]
        add(catch_alls.name_for(session, table.name, span, taken), span, CATCH_ALL_MARK)
    return tuple(made)
