"""A configured table and its partitions, as they are now."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from archiver.catalog.definition import ColumnNames, Definition, Index
from archiver.config import TableConfig
from archiver.db.sql import Name, Sql, all_of, ident, join, raw, sql
from archiver.errors import ArchiverError
from archiver.journal.records import ArchivedTable, Attempt, ClusteredTable, TrashedTable
from archiver.periods import BEGINNING, END, Calendar, Key, Span

# "offline" is an archived partition's local stand-in, "foreign" someone else's foreign table.
Tier = Literal["hot", "clustered", "archived", "offline", "foreign"]

# The comment by which a catch-all is told from the partition of a period.
CATCH_ALL_MARK = "archiver: takes the rows of times that have no partition of their own"

# The names of the intermediate parents that schema/groups.py makes for a while.
GROUP_PREFIX = "archiver_group_"


def gaps(whole: Span, taken: Iterable[Span]) -> list[Span]:
    """The parts of `whole` that lie in none of the other spans, in order."""
    found, cursor = [], whole.start
    for span in sorted(span for span in taken if span.overlaps(whole)):
        found.append(Span(cursor, span.start))
        cursor = max(cursor, span.end)
    return [span for span in (*found, Span(cursor, whole.end)) if span.start < span.end]


@dataclass(frozen=True)
class Bounds:
    """A partition's range, in the key's own values as text; None is unbounded."""

    lower: str | None
    upper: str | None

    @classmethod
    def parse(cls, bound: str) -> "Bounds":
        """From a FOR VALUES clause, as PostgreSQL prints it."""
        values = re.findall(r"\('?([^')]*)'?\)", bound)
        return cls(*(None if value in ("MINVALUE", "MAXVALUE") else value for value in values))

    @classmethod
    def of(cls, span: Span, key: Key) -> "Bounds":
        return cls(
            None if span.start == BEGINNING else key.value(span.start),
            None if span.end == END else key.value(span.end),
        )

    def span(self, key: Key) -> Span:
        return Span(
            BEGINNING if self.lower is None else key.instant(self.lower),
            END if self.upper is None else key.instant(self.upper),
        )

    def clause(self) -> str:
        lower = "MINVALUE" if self.lower is None else f"'{self.lower}'"
        upper = "MAXVALUE" if self.upper is None else f"'{self.upper}'"
        return f"FOR VALUES FROM ({lower}) TO ({upper})"

    def condition(self, key: Key) -> Sql:
        """The WHERE condition that holds for the rows of this range."""
        limits = (("IS NOT NULL", ""), (">= {value}", self.lower), ("< {value}", self.upper))
        return all_of(
            sql("{key} " + test, key=ident(key.column), value=value)
            for test, value in limits
            if value is not None
        )


def outside(ranges: Iterable[Bounds], key: Key) -> Sql:
    """The condition for a default partition beside these ranges.

    It has the shape of PostgreSQL's own, or ATTACH could not see that the one implies the other.
    """
    merged: list[Bounds] = []
    for bounds in sorted(ranges, key=lambda bounds: bounds.span(key)):
        touches = merged and merged[-1].upper == bounds.lower
        merged.append(Bounds(merged.pop().lower, bounds.upper) if touches else bounds)
    any_range = join([bounds.condition(key) for bounds in merged] or [raw("false")], " OR ")
    return sql("NOT ({} IS NOT NULL AND ({}))", ident(key.column), any_range)


@dataclass(frozen=True)
class Partition:
    name: Name
    bound: str
    span: Span
    tier: Tier = "hot"
    archived: ArchivedTable | None = None
    drifted: bool = False  # its archived table has not followed a change of the parent
    server: str | None = None  # of a foreign table
    unguarded: bool = False  # a copy of the primary could write to it
    subpartitioned: bool = False
    detaching: bool = False
    planned: bool = False  # it does not exist yet, but will by the time that it is acted on
    bytes: int = 0
    estimated_rows: int = 0
    xid_age: int = 0
    frozen: bool = False
    unanalyzed: bool = False
    has_bounds_check: bool = False
    keys: tuple[frozenset[str], ...] = ()
    is_catch_all: bool = False
    sealed: bool = False  # an empty catch-all that takes no more rows, and is on its way out
    tablespace: str | None = None  # by name, even if it is the database's default
    clustered: ClusteredTable | None = None
    # Of an archived partition that is a container: see schema/containers.py.
    foreign_part: Name | None = None
    late: Name | None = None
    id_column: str | None = None

    @property
    def parts(self) -> list[Name]:
        """The partitions of a container."""
        return [part for part in (self.foreign_part, self.late) if part]

    @property
    def foreign_table(self) -> Name:
        """That of an archived partition: itself, unless it is a container."""
        return self.foreign_part or self.name

    @property
    def original_bytes(self) -> int | None:
        """What it took while it was hot, if that is known."""
        if self.tier == "hot":
            return self.bytes
        record = self.archived or self.clustered
        return record.original_bytes if record else None

    @property
    def is_local(self) -> bool:
        return self.tier in ("hot", "clustered")

    @property
    def is_foreign(self) -> bool:
        """Whether it is, or contains, a foreign table. An offline stand-in does not."""
        return self.tier in ("archived", "foreign")

    @property
    def is_group(self) -> bool:
        """Whether it only holds other partitions, until a move of keys has finished."""
        return self.subpartitioned and self.name.name.startswith(GROUP_PREFIX)


@dataclass(frozen=True)
class ConfiguredTable:
    """A configured table, which need not be partitioned yet."""

    config: TableConfig
    name: Name
    oid: int
    kind: str
    key_number: int | None  # of its key column, if it is partitioned by range on one
    server_zone: str

    def with_settings(self, **settings: object) -> "ConfiguredTable":
        """The same table, with some of its configuration overridden."""
        return replace(self, config=self.config.model_copy(update=settings))


@dataclass(frozen=True)
class Table:
    """A partitioned table as it was observed at one moment."""

    configured: ConfiguredTable
    parent: Definition
    calendar: Calendar
    partitions: tuple[Partition, ...]  # oldest first, without the default and the catch-alls
    default: Partition | None = None
    moved_keys: tuple[Index, ...] = ()
    trash: tuple[ArchivedTable | TrashedTable, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    # Ranges below, between and above the partitions, which do the job of a default partition.
    catch_alls: tuple[Partition, ...] = ()
    column_names: ColumnNames = field(default_factory=lambda: ColumnNames({}))
    schema_hash: str = ""  # changes when its archived tables have something to follow

    @property
    def name(self) -> Name:
        return self.configured.name

    @property
    def config(self) -> TableConfig:
        return self.configured.config

    @property
    def key(self) -> Key:
        return self.calendar.key

    @property
    def children(self) -> tuple[Partition, ...]:
        return (*self.partitions, *self.fallbacks)

    @property
    def groups(self) -> list[Partition]:
        return [partition for partition in self.partitions if partition.is_group]

    @property
    def fallbacks(self) -> tuple[Partition, ...]:
        """Where rows go that have no partition of their period: the catch-alls and the default."""
        return (*self.catch_alls, self.default) if self.default else self.catch_alls

    def fallback_for(self, span: Span) -> Partition | None:
        """The one that takes the rows of a span without a partition, if any does."""
        return next((p for p in self.fallbacks if p.span.contains(span)), None)

    @property
    def holes(self) -> list[Span]:
        """The times that only a default partition would take."""
        taken = [p.span for p in (*self.partitions, *self.catch_alls) if not p.sealed]
        return gaps(Span(BEGINNING, END), taken)

    @property
    def archives(self) -> set[str]:
        return {partition.archived.archive for partition in self.partitions if partition.archived}

    @property
    def lacking_keys(self) -> list[Partition]:
        """Local partitions without a unique key that was moved off the parent."""
        keys = {frozenset(index.columns) for index in self.moved_keys if index.unique}
        return [p for p in self.children if p.is_local and not keys <= set(p.keys)]

    def is_in_tablespace(self, partition: Partition) -> bool:
        """Whether it is clustered, and in the configured `tablespace`."""
        return partition.tier == "clustered" and partition.tablespace == self.config.tablespace

    def is_misplaced(self, partition: Partition) -> bool:
        """Whether it is clustered, but elsewhere than in the configured `tablespace`."""
        wanted = self.config.tablespace
        return partition.tier == "clustered" and wanted not in (None, partition.tablespace)

    def span(self, bound: str) -> Span:
        return Bounds.parse(bound).span(self.key)

    def label(self, span: Span) -> str:
        return f"{self.name} {self.calendar.label(span)}"

    def covered_until(self, now: datetime) -> datetime | None:
        """Where the unbroken run of partitions that holds the present ends."""
        present = reach = self.calendar.now(now)
        for partition in self.partitions:
            if partition.span.start <= reach < partition.span.end and not partition.detaching:
                reach = partition.span.end
        return reach if reach > present else None

    def bounds_for(self, span: Span) -> Bounds:
        """The bounds of a new partition. Where it has neighbours, they are theirs to the digit."""
        bounds = Bounds.of(span, self.key)
        for partition in (*self.partitions, *self.catch_alls):
            if partition.span.end == span.start:
                bounds = replace(bounds, lower=Bounds.parse(partition.bound).upper)
            if partition.span.start == span.end:
                bounds = replace(bounds, upper=Bounds.parse(partition.bound).lower)
        return bounds

    def find(self, span: Span) -> Partition | None:
        return next((partition for partition in self.partitions if partition.span == span), None)

    def at(self, span: Span) -> Partition:
        """The partition with exactly this span. Raises if there is none."""
        if partition := self.find(span):
            return partition
        raise ArchiverError(f"there is no partition for {self.label(span)}")
