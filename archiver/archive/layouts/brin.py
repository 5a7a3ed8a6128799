"""The BRIN index of a table that is sorted by series and time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from archiver.catalog.definition import CLUSTERED_MARK, Definition, Index
from archiver.db import Session
from archiver.db.sql import Name, ident, join, load, raw, sql


def summarizable(session: Session, table: Name, columns: Sequence[str]) -> dict[str, str | None]:
    """Those of the columns that BRIN can index, each with its minmax_multi operator class."""
    return dict(session.rows(load("layouts/brin", table=table.quoted, columns=list(columns))))


def columns_beside(indexes: Iterable[Index], series: Sequence[str], time: str) -> tuple[str, ...]:
    """The columns for a BRIN index beside other indexes. `series` must be summarizable.

    Of two indexes on the same conditions, the planner considers a bitmap scan only of the
    smaller. So BRIN leaves the time to btrees that serve it with and without a series.
    """
    btrees = [index.columns for index in indexes if index.method == "btree" and index.plain]
    order = (*series, time)
    served = all(any(c[: len(start)] == start for c in btrees) for start in [(time,), order])
    return tuple(series) if served and series else order


def for_local(
    session: Session, table: Name, like: Definition, order_by: Sequence[str], time: str
) -> Index:
    """The BRIN index of a clustered partition, whose comment marks it as one."""
    series = list(summarizable(session, table, order_by[: order_by.index(time)]))
    index = sized(session, table, columns_beside(like.indexes, series, time), time)
    return replace(index, comment=CLUSTERED_MARK, tablespace=like.tablespace)


def sized(session: Session, table: Name, columns: Sequence[str], time: str) -> Index:
    """A BRIN index on those columns that can have one, for the table's present size."""
    found = summarizable(session, table, columns)
    keys = {name: ident(name) for name in found}
    if len(found) > 1 and (intervals := found.get(time)):
        # Where one series ends and the next begins, a range has both the last times and the first.
        # With a single interval it would match every query on either series.
        keys[time] = sql("{} {} (values_per_range = 8)", ident(time), raw(intervals))
    # A scan reads the whole index and one or two ranges; this balances the two costs.
    pages = session.value(load("layouts/pages", table=table.quoted))
    pages_per_range = min(max(round(math.sqrt(pages) / 8), 2), 128)
    text = sql(
        "USING brin ({}) WITH (pages_per_range = {}, autosummarize = on)",
        join(keys.values()),
        pages_per_range,
    )
    return Index(None, "brin", text.as_string(), tuple(found))
