"""Making partitions, and giving them the rows that have been waiting in the default."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from archiver.actions.base import Action, Night
from archiver.archive.layouts.local import staged_empty
from archiver.catalog.definition import Definition, describe, distinct
from archiver.db import Context, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Name, Sql, idents, load, sql
from archiver.periods import END, Span
from archiver.report import plural
from archiver.schema import ddl, exchange, partitions
from archiver.tables.model import Bounds, Partition, Table

# A longer gap before the present is left as a hole, rather than filled with empty partitions.
LONGEST_GAP = timedelta(days=3 * 366)


class Create(Action):
    """Make the partitions of the present and the near future."""

    verb, done, priority = "create", "created {}", 10
    despite_busy_table = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table, calendar = night.table, night.table.calendar
        current = calendar.period_at(calendar.now(night.now))
        horizon = calendar.period_at(current.start, table.config.premake).end
        # A period in the trash stays free, so that it can be put back.
        taken = [*(p.span for p in table.partitions), *(table.span(t.bound) for t in table.trash)]
        for span, reason in cls._wanted(night, current, horizon):
            for new in list(calendar.uncovered(span, taken)):
                if not night.is_past(new, table.config.drop_after):
                    taken.append(new)
                    yield cls(table, new, reason)

    @staticmethod
    def _wanted(night: Night, current: Span, horizon: datetime) -> Iterator[tuple[Span, str]]:
        yield current, "the current period"
        yield Span(current.end, horizon), f"premake = {night.table.config.premake}"
        newest = max((partition.span.end for partition in night.table.partitions), default=END)
        if current.start - LONGEST_GAP < newest < current.start:
            yield Span(newest, current.start), "closes the gap to the present"

    def expected(self, table: Table) -> Table:
        new = Partition(table.name, "", self.span, planned=True)
        ordered = sorted([*table.partitions, new], key=lambda partition: partition.span)
        return replace(table, partitions=tuple(ordered))

    def execute(self, context: Context, table: Table) -> str:
        like = _new_partition(context.primary, table, self.span)
        with staged_empty(context.primary, table, like) as (staged, install):
            moved = with_locks(
                context,
                f"creating {self.label}",
                exchange.locked_with(table),
                lambda session: _install(session, table, like, staged, install),
                mode="ACCESS EXCLUSIVE" if table.default else "SHARE UPDATE EXCLUSIVE",
            )
        rehomed = f", with {plural(moved, 'row')} from the default" if moved else ""
        return f"as {like.name}{rehomed}"


class Rehome(Create):
    """Make the partitions of earlier periods whose rows are in the default partition."""

    verb, priority = "rehome", 20
    despite_busy_table = False

    @staticmethod
    def _wanted(night: Night, current: Span, horizon: datetime) -> Iterator[tuple[Span, str]]:
        for period in night.table.calendar.periods_of(
            (span for span, _ in night.state.strays), horizon
        ):
            yield period, "the default partition has rows of it"


def _new_partition(session: Session, table: Table, span: Span) -> Definition:
    models = [p for p in table.partitions if p.tier == "hot" and not p.subpartitioned]
    sibling = describe(session, models[-1].name) if models else None
    name = partitions.partition_name(session, table.name, table.calendar, span)
    like = partitions.child_of(table.parent, name, table.bounds_for(span).clause(), sibling)
    siblings = [i.unnamed() for i in sibling.indexes if i.plain or i.enforces] if sibling else []
    return replace(like, indexes=tuple(distinct([*siblings, *partitions.required_indexes(table)])))


def _install(
    session: Session, table: Table, like: Definition, staged: Name, install: list[Sql]
) -> int:
    """Attach a new partition. Returns how many rows it took over from the default."""
    default, inside = table.default, Bounds.parse(like.bound or "").condition(table.key)
    query = "SELECT EXISTS (SELECT FROM {default} WHERE {inside})"
    if not (default and session.value(sql(query, default=default.name, inside=inside))):
        session.run(*install)
        return 0
    # Detached, the default fires none of the parent's triggers and publishes no deletes.
    session.run(ddl.detach(table.name, default.name))
    columns = idents(column.name for column in like.columns if not column.generated)
    move = load("actions/rehome", default=default.name, inside=inside, to=staged, columns=columns)
    moved = session.execute(move).rowcount
    session.run(*install, ddl.attach(table.name, default.name, "DEFAULT"))
    return moved
