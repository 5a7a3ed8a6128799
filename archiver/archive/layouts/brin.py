"""The BRIN index of a table that is sorted by series and time."""

import math
from collections.abc import Sequence

from archiver.catalog.definition import Index
from archiver.db import Session
from archiver.db.sql import Name, ident, join, load, raw, sql


def summarizable(session: Session, table: Name, columns: Sequence[str]) -> dict[str, str | None]:
    """Those of the columns that BRIN can index, each with its minmax_multi operator class."""
    return dict(session.rows(load("layouts/brin", table=table.quoted, columns=list(columns))))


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
