"""A configured table and its partitions, as they are now."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from archiver.catalog.definition import Definition, Index
from archiver.config import TableConfig
from archiver.db.sql import Name, Sql, all_of, ident, sql
from archiver.errors import ArchiverError
from archiver.journal.records import ArchivedTable, Attempt
from archiver.periods import BEGINNING, END, Calendar, Key, Span

# "offline" is an archived partition's local stand-in, "foreign" someone else's foreign table.
Tier = Literal["hot", "clustered", "archived", "offline", "foreign"]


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
        return cls(key.value(span.start), None if span.end == END else key.value(span.end))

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


@dataclass(frozen=True)
class Partition:
    name: Name
    bound: str
    span: Span
    tier: Tier = "hot"
    archived: ArchivedTable | None = None
    drifted: bool = False  # its copy has not followed a change of the parent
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

    @property
    def is_local(self) -> bool:
        return self.tier in ("hot", "clustered")


@dataclass(frozen=True)
class ConfiguredTable:
    """A configured table, which need not be partitioned yet."""

    config: TableConfig
    name: Name
    oid: int
    kind: str
    key_number: int | None  # of its key column, if it is partitioned by range on one
    server_zone: str


@dataclass(frozen=True)
class Table:
    """A partitioned table as it was observed at one moment."""

    configured: ConfiguredTable
    parent: Definition
    calendar: Calendar
    partitions: tuple[Partition, ...]  # oldest first, without the default
    default: Partition | None = None
    moved_keys: tuple[Index, ...] = ()
    trash: tuple[ArchivedTable, ...] = ()
    attempts: tuple[Attempt, ...] = ()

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
        return (*self.partitions, self.default) if self.default else self.partitions

    @property
    def archives(self) -> set[str]:
        return {partition.archived.archive for partition in self.partitions if partition.archived}

    @property
    def lacking_keys(self) -> list[Partition]:
        """Local partitions without a unique key that was moved off the parent."""
        keys = {frozenset(index.columns) for index in self.moved_keys if index.unique}
        return [p for p in self.children if p.is_local and not keys <= set(p.keys)]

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
        for partition in self.partitions:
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
