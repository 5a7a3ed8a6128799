"""Making partitions, with the rows that have been waiting for them, and catch-alls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from archiver.actions.base import Action, Night
from archiver.carve.periods import carve, cover
from archiver.db import Context
from archiver.periods import END, Span
from archiver.report import plural
from archiver.tables.model import Partition, Table, gaps

# A longer gap before the present is left as it is, rather than filled with empty partitions.
LONGEST_GAP = timedelta(days=3 * 366)


@dataclass(frozen=True, kw_only=True)
class Create(Action):
    """Make the partitions of the present and the near future."""

    verb, done, priority = "create", "created {}", 10
    along: tuple[Span, ...] = ()  # all that are due with it

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table, calendar = night.table, night.table.calendar
        if not table.config.create_partitions:
            return iter(())
        current = calendar.period_at(calendar.now(night.now))
        horizon = calendar.period_at(current.start, table.config.premake).end
        # A period in the trash stays free, so that it can be put back.
        taken = [*(p.span for p in table.partitions), *(table.span(t.bound) for t in table.trash)]
        reasons: dict[Span, str] = {}
        for span, reason in cls._wanted(night, current, horizon):
            for period in list(calendar.uncovered(span, taken)):
                if not night.is_past(period, table.config.drop_after):
                    taken.append(period)
                    reasons |= dict.fromkeys(_by_fallback(table, period), reason)
        along = tuple(reasons)
        return (cls(table, span, reason, along=along) for span, reason in reasons.items())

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
        if made := table.find(self.span):
            return f"as {made.name}, along with an earlier one"
        carved = carve(context, table, self.span, along=self.along)
        moved = f", moving {plural(carved.moved, 'row')} out of {carved.source}"
        return f"as {carved.name}{moved if carved.moved else ''}"


class Rehome(Create):
    """Make the partitions of earlier periods whose rows are in a catch-all or the default."""

    verb, priority = "rehome", 20

    @staticmethod
    def _wanted(night: Night, current: Span, horizon: datetime) -> Iterator[tuple[Span, str]]:
        for period in night.table.calendar.periods_of(
            (span for span, _ in night.state.strays), horizon
        ):
            yield period, "rows of it are waiting"


class Cover(Action):
    """In a table that has catch-alls, make one for a time that has lost its home."""

    verb, done, priority = "cover", "covered {}", 25

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table = night.table
        if table.config.create_partitions and table.catch_alls and not table.default:
            for hole in table.holes:
                yield cls(table, hole, "rows of that time are refused")

    @property
    def label(self) -> str:
        return self.table.label(self.span)

    def execute(self, context: Context, table: Table) -> str:
        return ", ".join(f"with {name}" for name in cover(context, table, self.span))


def _by_fallback(table: Table, period: Span) -> list[Span]:
    """A period, in parts if a catch-all ends inside it, as it may after a change of interval."""
    parts = [
        Span(max(p.span.start, period.start), min(p.span.end, period.end))
        for p in table.catch_alls
        if p.span.overlaps(period)
    ]
    return sorted([*parts, *gaps(period, parts)])
