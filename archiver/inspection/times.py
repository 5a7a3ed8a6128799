"""Finding a table's time column, from its catalog entry and a probe of its pages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import correlation
from typing import get_args

from archiver.catalog.definition import Column, Definition
from archiver.db import Session
from archiver.db.sql import Sql, ident, join, sql
from archiver.inspection import pages
from archiver.inspection.candidates import Candidate
from archiver.periods import EPOCH_TYPES, TIME_TYPES, Epoch, Key

MIN_CORRELATION = 0.8

_SOUNDS_LIKE_TIME = re.compile(r"time|clock|date|epoch|stamp|created|(^|_)(ts?|at|when)($|_)", re.I)
_SOUNDS_LIKE_ID = re.compile(r"id$", re.I)
# A row that changes its time changes its partition.
_CHANGES = re.compile(r"updat|chang|modif|edit|delet|expir|last|stop|finish|(^|_)end", re.I)


@dataclass(frozen=True)
class Probe:
    """What single pages from all over a table hold."""

    ranges: Sequence[pages.PageRange]
    rows: int  # in the whole table, as an estimate
    medians: dict[str, list[float]]  # of each page, for each column that could be a time
    null_shares: dict[str, float]


def probe(session: Session, candidate: Candidate, parent: Definition) -> Probe:
    """Raises DatabaseError if the rows cannot be read."""
    ranges = pages.spread(candidate.leaves, pages.MAX_RANGES, pages.MAX_RANGES)
    columns = [c for c in parent.columns if c.base in (*TIME_TYPES, *EPOCH_TYPES)]
    names = [column.name for column in columns]
    median = "percentile_disc(0.5) WITHIN GROUP (ORDER BY {})"
    found = []
    if ranges:
        query = sql(
            "SELECT count(*) AS n, ARRAY[{}]::float8[] AS medians, ARRAY[{}]::int8[] AS counts"
            " FROM {} GROUP BY archiver_window ORDER BY archiver_window",
            join(as_number(sql(median, ident(c.name)), c.base) for c in columns),
            join(sql("count({})", ident(name)) for name in names),
            pages.rows_in(session, candidate, ranges, names),
        )
        with pages.by_page(session):
            found = session.rows(query)
    rows = sum(page.n for page in found)
    return Probe(
        ranges,
        round(rows / pages.coverage(candidate, ranges)) if rows else 0,
        {
            name: [page.medians[n] for page in found if page.medians[n] is not None]
            for n, name in enumerate(names)
        },
        {
            name: 1 - sum(page.counts[n] for page in found) / rows if rows else 0
            for n, name in enumerate(names)
        },
    )


def unread(candidate: Candidate) -> Probe:
    """What stands in for the probe of a table whose rows cannot be read."""
    return Probe((), sum(leaf.rows for leaf in candidate.leaves), {}, {})


def as_number(time: Sql, base: str) -> Sql:
    """A time as a float8: an epoch as it is, and any other in seconds since 1970."""
    return sql("({})::float8" if base in EPOCH_TYPES else "date_part('epoch', {})", time)


def as_key(column: Column, values: Sequence[str]) -> Key | None:
    """A column as a key. A number must be a plausible epoch in most of the values."""
    if column.base in TIME_TYPES:
        return Key(column.name, column.base)
    for epoch in get_args(Epoch) if column.base in EPOCH_TYPES else ():
        key = Key(column.name, column.base, epoch)
        plausible = sum(key.is_plausible(key.instant(value)) for value in values)
        if plausible > len(values) / 2:
            return key
    return None


def choose(parent: Definition, found: Probe) -> Key | None:
    """Of the times by which a table is written or looked up, the best to partition it on."""
    ranked = []
    for column in parent.columns:
        values = found.medians.get(column.name, [])
        key = as_key(column, list(map(repr, values)))
        if key is None or column.generated or found.null_shares.get(column.name, 0) > 0.5:
            continue
        named = not key.is_epoch or bool(_SOUNDS_LIKE_TIME.search(column.name))
        if column.generates_ids or (not named and _SOUNDS_LIKE_ID.search(column.name)):
            continue
        indexes = [index for index in parent.indexes if column.name in index.columns]
        ordered = _is_ordered(values)
        if ordered or (named and (indexes or not values)):
            in_key, steady = any(i.unique for i in indexes), not _CHANGES.search(column.name)
            ranked.append(((named, in_key, steady, bool(indexes), ordered, column.not_null), key))
    return max(ranked, key=lambda each: each[0])[1] if ranked else None


def _is_ordered(values: Sequence[float]) -> bool:
    """Whether later pages hold later times, by Spearman's correlation."""
    if len(set(values)) < 3:
        return False
    places = range(len(values))
    ranks = {value: rank for rank, value in enumerate(sorted(values))}
    return abs(correlation(places, [ranks[value] for value in values])) >= MIN_CORRELATION
