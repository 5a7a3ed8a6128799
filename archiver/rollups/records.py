"""What the journal has of rollups. sql/migrations/primary/002_rollups.sql explains the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from archiver.buckets import Width
from archiver.catalog.definition import parse
from archiver.db import Session
from archiver.db.sql import Name, load, sql
from archiver.journal.installation import SCHEMA
from archiver.journal.store import JournalTable, RecordTable
from archiver.periods import Span
from archiver.tables.model import Table, gaps

Role = Literal["series", "time", "min", "max", "avg", "count"]


@dataclass(frozen=True)
class Field:
    """A column of a rollup."""

    id: int  # of the parent's column
    role: Role
    name: str
    type: str  # as SQL
    collation: str | None = None

    @property
    def key(self) -> str:
        """What it is known by through renames, and its name among the parts."""
        return f"{self.role}_{self.id}"


@dataclass(frozen=True)
class Rollup:
    id: str
    width: Width
    relation: Name
    given_name: str
    zone: str
    fields: tuple[Field, ...]

    @property
    def parts(self) -> Name:
        """The table with each partition's share of the buckets that reach into several."""
        return parts_table(self.id)


@dataclass(frozen=True)
class Rolled:
    """How far one partition has been rolled up."""

    bound: str
    is_fallback: bool
    relation: int
    stamp: str
    watched: datetime
    until: datetime | None
    spans: str
    covers: frozenset[str]
    seen: dict[int, int]
    purge_at: datetime | None
    final: bool


ROLLUPS = JournalTable("rollups")
ROLLED = RecordTable(
    "rolled",
    Rolled,
    "bound, is_fallback, relation, stamp, watched, until, spans, covers, seen, purge_at, final",
)


def parts_table(id_: str) -> Name:
    return Name(SCHEMA, f"rollup_{id_}")


def read_rollups(session: Session, parent: Name) -> tuple[list[Rollup], list[str]]:
    """A parent's rollups, narrowest first, and the ids of those that were dropped or renamed."""
    ours, lost = [], []
    for row in session.rows(load("rollups/records", parent=parent.quoted)):
        expected = (row.given_name, parent.plus(parse(Width, row.width).suffix).name)
        if row.relation and row.relation["name"] in expected:
            ours.append(parse(Rollup, row._asdict()))
        else:
            lost.append(row.id)
    return ours, lost


def tables_of(session: Session, parent: Name) -> list[Name]:
    """Every table that has something of a parent's rollups."""
    return [name for r in read_rollups(session, parent)[0] for name in (r.relation, r.parts)]


def rollup_sizes(session: Session, parent: Name) -> dict[str, int]:
    """The bytes of each rollup, by name."""
    query = "SELECT pg_total_relation_size({}) + pg_total_relation_size({})"
    return {
        str(rollup.relation): session.value(sql(query, rollup.relation.quoted, rollup.parts.quoted))
        for rollup in read_rollups(session, parent)[0]
    }


def final_periods(table: Table, records: Sequence[Rolled], oids: Mapping[str, int]) -> list[Rolled]:
    """Those whose rows have left the table, so that their buckets must stay as they are.

    A new partition for such a period changes nothing, since it may have no more than a stray row.
    Only the old one does, when it is undropped or attached again; `oids` are by bound.
    """
    trash = {(trashed.bound, trashed.purge_at) for trashed in table.trash}
    present = [partition.span for partition in table.partitions]
    bounds = {partition.bound for partition in table.partitions}

    def is_final(record: Rolled) -> bool:
        if (record.bound, record.purge_at) in trash:
            return True
        if record.final:
            return record.relation != oids.get(record.bound)
        return record.bound not in bounds and bool(gaps(table.span(record.bound), present))

    return [record for record in records if not record.is_fallback and is_final(record)]


def spans_of(table: Table, records: Sequence[Rolled]) -> list[Span]:
    return sorted(table.span(record.bound) for record in records)
