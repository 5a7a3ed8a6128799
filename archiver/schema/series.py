"""Telling from statistics which columns name a series, for a table with no index to show it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from archiver.catalog.definition import Column
from archiver.db import Session
from archiver.db.sql import Name, ident, idents, join, load, sql

MAX_COLUMNS = 3
MAX_WIDTH = 100  # bytes on average; what is wider is a message rather than a name
MIN_SERIES_ROWS = 10  # shorter series compress no better than rows in time order
COUNTED_ROWS = 30_000  # as many as ANALYZE takes

_LABELS = {"text", "varchar", "name", "uuid", "enum", "inet", "macaddr"}
_INTEGERS = {"int2", "int4", "int8"}
_NAMES_A_THING = re.compile(r"(id|key|_no|_nr)$", re.IGNORECASE)


@dataclass(frozen=True)
class Statistic:
    column: str
    rows: float
    distinct: float
    null_share: float
    width: float


def from_statistics(
    session: Session, columns: Sequence[Column], relations: Sequence[Name], readable: Name | None
) -> list[str]:
    """Those of the columns that repeat like the name of a series, the most selective first.

    The statistics are those of the first of `relations` that has any. If none has been analyzed,
    they are counted in the first rows of `readable`.
    """
    usable = {
        column.name: column
        for column in columns
        if column.base in _LABELS | _INTEGERS and column.deterministic and not column.generated
    }
    query = load(
        "schema/column_statistics", relations=[r.quoted for r in relations], columns=list(usable)
    )
    found = [Statistic(*row) for row in session.rows(query)]
    if usable and readable and not found:
        found = _counted(session, readable, list(usable))
    repeating = [
        s
        for s in found
        if 1 < s.distinct <= s.rows / MIN_SERIES_ROWS and s.null_share < 0.5
        if s.width <= MAX_WIDTH
    ]
    # An integer may as well be a reading. Without a better sign, the series comes before those.
    named = [
        s for s in repeating if usable[s.column].base in _LABELS or _NAMES_A_THING.search(s.column)
    ]
    chosen: list[str] = []
    combinations = 1.0
    for each in sorted(named or repeating[:1], key=lambda s: -s.distinct):
        if combinations * each.distinct <= each.rows / MIN_SERIES_ROWS:
            chosen.append(each.column)
            combinations *= each.distinct
    return chosen[:MAX_COLUMNS]


def _counted(session: Session, relation: Name, columns: Sequence[str]) -> list[Statistic]:
    count = (
        "SELECT {name} AS name, count(*) AS n, count(DISTINCT {c}) AS kinds,"
        " coalesce(avg(({c} IS NULL)::int), 1)::float8 AS nulls,"
        " coalesce(avg(pg_column_size({c})), 0)::float8 AS width FROM some_rows"
    )
    query = sql(
        "WITH some_rows AS MATERIALIZED (SELECT {} FROM {} LIMIT {}) {}",
        idents(columns),
        relation,
        COUNTED_ROWS,
        join((sql(count, name=name, c=ident(name)) for name in columns), " UNION ALL "),
    )
    return [Statistic(*row) for row in session.rows(query)]
