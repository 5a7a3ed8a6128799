"""The large tables of a database, and where their rows lie."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import errors

from archiver.catalog.definition import Definition, parse
from archiver.config import TableConfig
from archiver.convert.leftovers import SUFFIX
from archiver.db import DatabaseError, Session
from archiver.db.sql import Name, load
from archiver.periods import BEGINNING, END, Calendar, Key, Span
from archiver.tables.model import CATCH_ALL_MARK, Bounds, ConfiguredTable, Partition, Table

MAX_TABLES = 30
MIN_BYTES = 64 << 10


@dataclass(frozen=True)
class Leaf:
    """A plain table, or a partition that has rows of its own on the primary."""

    name: Name
    oid: int
    pages: int  # of its heap
    bytes: int  # with TOAST and indexes
    rows: int  # as far as the statistics know
    updates: int
    readable: bool  # by its own name


@dataclass(frozen=True)
class Candidate:
    found: ConfiguredTable
    leaves: tuple[Leaf, ...]

    @property
    def name(self) -> Name:
        return self.found.name

    @property
    def pages(self) -> int:
        return sum(leaf.pages for leaf in self.leaves)

    @property
    def bytes(self) -> int:
        return sum(leaf.bytes for leaf in self.leaves)


def largest(session: Session, only: Sequence[int]) -> list[Candidate]:
    """The tables with the given oids or, with none, the largest ones. The largest comes first."""
    limit, least = (len(only), 1) if only else (MAX_TABLES, MIN_BYTES)
    ours = {"leftover": SUFFIX, "rollups": _rollups(session)}
    query = load("inspection/tables", limit=limit, least=least, only=list(only), **ours)
    return [
        Candidate(
            ConfiguredTable(
                TableConfig(), Name(r.schema, r.name), r.oid, r.kind, r.key_number, r.server_zone
            ),
            tuple(parse(Leaf, leaf) for leaf in r.leaves),
        )
        for r in session.rows(query)
    ]


def _rollups(session: Session) -> list[int]:
    """The oids of the tables that archiver itself fills, if it is here and we may ask it."""
    try:
        return session.column("SELECT relation::oid FROM archiver.rollups")
    except DatabaseError as error:
        if not error.is_a(errors.UndefinedTable, errors.InsufficientPrivilege):
            raise
        return []


def as_table(session: Session, found: ConfiguredTable, parent: Definition, key: Key) -> Table:
    """What `observe` gives, without the journal. A plain table is its own only partition."""
    whole = Span(BEGINNING, END)
    if found.key_number is None:
        return Table(found, parent, Calendar(key), (Partition(found.name, "", whole),))
    query = load("inspection/partitions", parent=found.oid, catch_all_mark=CATCH_ALL_MARK)
    children = [
        Partition(
            Name(row.schema, row.name),
            row.bound,
            whole if row.bound == "DEFAULT" else Bounds.parse(row.bound).span(key),
            "foreign" if row.kind == "f" else "hot",
            subpartitioned=row.kind == "p",
            detaching=row.detaching,
            estimated_rows=row.rows,
            is_catch_all=row.is_catch_all,
        )
        for row in session.rows(query)
    ]
    ranges = sorted((p for p in children if p.bound != "DEFAULT"), key=lambda p: p.span)
    partitions = tuple(p for p in ranges if not p.is_catch_all)
    return Table(
        found,
        parent,
        Calendar.infer(key, [p.span for p in partitions], None, None, found.server_zone),
        partitions,
        default=next((p for p in children if p.bound == "DEFAULT"), None),
        catch_alls=tuple(p for p in ranges if p.is_catch_all),
    )
