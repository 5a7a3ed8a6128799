"""Catch-alls: the ranges below, between and above a table's periods, which take stray rows.

A default partition would do the same, but it keeps PostgreSQL from reading partitions in order,
so that every query for the latest rows sorts every archived period.
"""

from collections.abc import Sequence
from datetime import datetime

from archiver.db import Session
from archiver.db.sql import Name
from archiver.periods import BEGINNING, END, Calendar, Span
from archiver.schema import ddl


def name_for(session: Session, parent: Name, span: Span, taken: Sequence[Name] = ()) -> Name:
    """A free name for a catch-all: history_past, history_future or history_gap."""
    suffix = "_past" if span.start == BEGINNING else "_future" if span.end == END else "_gap"
    return Name(parent.schema, ddl.free_name(session, parent, suffix, [n.name for n in taken]))


def clear_of_rows(calendar: Calendar, future: Span, first_row: datetime | None) -> list[Span]:
    """A future range, cut in two where the period of its first row begins.

    Only an empty catch-all can make room for new partitions without the parent's exclusive lock,
    so one row dated 2099 must not be in the catch-all that next month is taken from.
    """
    cut = calendar.period_at(first_row).start if first_row else future.start
    if not future.start < cut < future.end:
        return [future]
    return [Span(future.start, cut), Span(cut, future.end)]
