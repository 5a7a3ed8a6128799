"""Which tables have an id that lookups can be pruned by, and which ids are recent.

docs/ids.md describes the whole. A period's range of ids is chosen before its rows are copied, and
never changes for as long as that archived table lives.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from archiver.catalog.definition import Column, Definition, Index
from archiver.db import Session
from archiver.db.sql import Sql, ident, join, sql
from archiver.periods import Key, Span
from archiver.tables.model import Bounds, Table

_LARGEST = {"int2": 2**15 - 1, "int4": 2**31 - 1, "int8": 2**63 - 1}
# The types that a spanning key can have: they can be hashed, and the archive can compare them.
_KEY_TYPES = {*_LARGEST, "numeric", "float4", "float8", "bool", "uuid", "bytea", "inet"}
_KEY_TYPES |= {"text", "varchar", "date", "timestamp", "timestamptz"}
# Rows with recent ids stay on the primary only up to this share of their period. With more, the
# ids do not follow the time, as after a backfill, and that is no reason to archive less.
MAX_RECENT_SHARE = 0.1


@dataclass(frozen=True)
class IdRange:
    """The ids that a foreign table holds."""

    column: str
    bounds: Bounds

    @property
    def inside(self) -> Sql:
        """The condition for its rows, which is never NULL."""
        return self.bounds.condition(Key(self.column, "int8"))

    @property
    def outside(self) -> Sql:
        return sql("NOT ({})", self.inside)


@dataclass(frozen=True)
class Census:
    """The ids of some rows."""

    rows: int
    recent: int
    first: int | None
    last: int | None
    last_old: int | None  # of those that are not recent


def id_column(table: Table, local: Definition, *, may_span: bool) -> Column | None:
    """The column by which a partition, given as a local table, can be divided once archived.

    A key that lacks it spans both parts. There can be such keys only with `may_span`, and only
    those that sql/routines/primary/spanning_keys.sql can enforce. A subscriber would stop at the
    first row of a local part, for which it has no table.
    """
    keys = [index for index in local.indexes if index.enforces]
    if not table.config.prune_by_id or table.config.allow_published or not keys:
        return None
    if any(key.is_exclusion for key in keys) or any("NO INHERIT" in c.text for c in local.checks):
        return None
    leading = {i.columns[0] for i in local.indexes if i.method == "btree" and i.plain}
    may_span = may_span and _can_skip_rows(table, local)
    unable_to_span = [key for key in keys if not (may_span and _can_span(local, key))]
    for column in table.parent.columns:
        is_counted = column.is_serial
        if (
            is_counted
            and column.base in _LARGEST
            and column.name in leading - {table.key.column}
            and local.column(column.name).not_null
            and all(column.name in key.columns for key in unable_to_span)
            and any(column.name in key.columns for key in keys)
        ):
            return column
    return None


def _can_span(local: Definition, key: Index) -> bool:
    return key.plain and all(
        column.base in _KEY_TYPES and column.is_built_in and not column.collation
        for column in map(local.column, key.columns)
    )


def _can_skip_rows(table: Table, local: Definition) -> bool:
    """Whether a BEFORE trigger could tell what would become of a row, as DO NOTHING needs."""
    return not (
        table.parent.row_security
        or any(column.generated for column in local.columns)
        or any(" BEFORE INSERT " in t.text and " FOR EACH ROW " in t.text for t in local.triggers)
    )


def first_recent(
    session: Session, table: Table, column: str, after: Span, now: datetime
) -> int | None:
    """The lowest id in the periods after one that stay on the primary, if they have any rows."""
    lowest = [
        sql("(SELECT min({}) FROM {})", ident(column), p.name)
        for p in table.partitions
        if p.is_local
        and p.span > after
        and not table.calendar.is_past(p.span, table.config.archive_after, now)
    ]
    return session.value(sql("SELECT least({})", join(lowest))) if lowest else None


def count(session: Session, rows: Sql, column: str, recent_from: int | None) -> Census:
    """Read the ids of a FROM item."""
    query = (
        "SELECT count(*) AS n, count(*) FILTER (WHERE {id} >= {recent}) AS recent,"
        " min({id}) AS first, max({id}) AS last,"
        " max({id}) FILTER (WHERE ({id} >= {recent}) IS NOT TRUE) AS last_old FROM {rows}"
    )
    recent = sql("{}::bigint", recent_from)
    return Census(*session.row(sql(query, id=ident(column), recent=recent, rows=rows)))


def are_few(recent: int, rows: int) -> bool:
    """Whether so many rows with recent ids stay on the primary, in a period with `rows` in all."""
    return recent <= rows * MAX_RECENT_SHARE


def choose(column: Column, counted: Iterable[Census]) -> IdRange:
    """The range for a period whose rows, wherever they are, have been counted."""
    counted = list(counted)
    spare = are_few(sum(c.recent for c in counted), sum(c.rows for c in counted))
    firsts = [c.first for c in counted if c.first is not None]
    lasts = [n for c in counted if (n := c.last_old if spare else c.last) is not None]
    first, last = min(firsts, default=0), max(lasts, default=0)  # a range cannot be empty
    upper = None if last == _LARGEST[column.base] else str(last + 1)
    return IdRange(column.name, Bounds(str(first), upper))
