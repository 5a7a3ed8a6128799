"""Naming a new partition, in the pattern and the schema of those that the table has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from archiver.db import Session
from archiver.db.sql import Name, sql
from archiver.periods import Calendar, Span
from archiver.schema import ddl
from archiver.tables.model import Table

_OWN = {"month": "_y%Ym%m", "week": "_y%Gw%V", "day": "_y%Ym%md%d"}
# The ways to write a period in a name, the most telling first: fields of strftime, where %s is
# the epoch of the period's start. Any short separator may stand between two of them.
_DAYS = ("%Y %m %d", "%y %m %d", "%d %m %Y")
_WRITINGS = {
    "month": ("%Y %m %d", "%Y %m", "%m %Y", "%y %m %d", "%y %m", "%Y %b", "%b %Y", "%s"),
    "week": (*_DAYS, "%G %V", "%s"),
    "day": (*_DAYS, "%s"),
}


@dataclass(frozen=True)
class Pattern:
    """Names that are `stem` and then `form`, with its % fields filled in."""

    stem: Name
    form: str

    def suffix(self, calendar: Calendar, span: Span) -> str:
        return re.sub("%.", lambda field: _field(field[0], calendar, span), self.form)


def own_pattern(parent: Name, calendar: Calendar) -> Pattern:
    """For a table with no pattern to continue: history_y2018m01."""
    return Pattern(parent, _OWN[calendar.interval])


def pattern_of(session: Session, table: Table) -> Pattern:
    """The pattern of the newest partition whose name has its date, in the newest one's schema."""
    calendar = table.calendar
    # A name that ends in _ was second choice, because another table had the right one.
    models = [p for p in table.partitions if p.span.bounded and not p.planned]
    models = [p for p in reversed(models) if not p.name.name.endswith("_")]
    found = (read_pattern(p.name, calendar, p.span) for p in models)
    pattern = next(filter(None, found), own_pattern(table.name, calendar))
    schema = models[0].name.schema if models else table.name.schema
    allowed = "SELECT has_schema_privilege({}, {}, 'CREATE')"
    if schema != table.name.schema and not session.value(sql(allowed, table.parent.owner, schema)):
        schema = table.name.schema
    return Pattern(Name(schema, pattern.stem.name), pattern.form)


def partition_name(
    session: Session, pattern: Pattern, calendar: Calendar, span: Span, taken: Sequence[Name] = ()
) -> Name:
    """A free name for the new partition of a span."""
    suffix = pattern.suffix(calendar, span)
    name = ddl.free_name(session, pattern.stem, suffix, [other.name for other in taken])
    return Name(pattern.stem.schema, name)


def read_pattern(name: Name, calendar: Calendar, span: Span) -> Pattern | None:
    """The pattern that gives this name to this span, if the name has the span's date."""
    period = calendar.period_at(_middle(calendar, span))
    if span.end - span.start < (period.end - period.start) / 2:  # from an earlier interval
        return None
    for writing in _WRITINGS[calendar.interval]:
        fields = writing.split()
        date = r"(\D{0,2})".join(re.escape(_field(field, calendar, span)) for field in fields)
        # Zeros may follow, for the hour and the minute.
        if found := re.fullmatch(rf"(.*)(?<!\d){date}(0*(?:\D.*)?)", name.name, re.DOTALL):
            stem, *after = found.groups()
            form = (f + text.replace("%", "%%") for f, text in zip(fields, after, strict=True))
            return Pattern(Name(name.schema, stem), "".join(form))
    return None


def _middle(calendar: Calendar, span: Span) -> datetime:
    """An instant in a span's period, although the span may start a few hours before that."""
    return span.start + (min(span.end, calendar.period_at(span.start, 1).end) - span.start) / 2


def _field(field: str, calendar: Calendar, span: Span) -> str:
    middle = _middle(calendar, span)
    start = calendar.period_at(middle).start
    if field == "%s":
        return str(int(start.timestamp()) * calendar.key.per_second)
    # A week that starts on another day than Monday takes the number that most of it has.
    return calendar.day(middle if field in ("%G", "%V") else start).strftime(field).lower()
