"""Time: durations, the PERIOD argument, partition keys and the calendar of a table.

Every instant is an aware datetime in UTC. `timestamp` and `date` keys have no zone, so their
wall-clock values stand in as UTC, and only "now" is shifted into the table's zone.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from fractions import Fraction
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from dateutil.relativedelta import relativedelta

from archiver.errors import ConfigError

Interval = Literal["month", "week", "day"]
Epoch = Literal["s", "ms", "us", "ns"]

# Stand-ins for MINVALUE and MAXVALUE, with room left for arithmetic on either side.
BEGINNING = datetime(2, 1, 1, tzinfo=UTC)
END = datetime(9000, 1, 1, tzinfo=UTC)

_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LARGEST = {"int4": 2**31 - 1, "int8": 2**63 - 1}
EPOCH_TYPES = ("int4", "int8", "float8")
TIME_TYPES = ("timestamp", "timestamptz", "date")
_STEPS = {
    "month": relativedelta(months=1),
    "week": relativedelta(weeks=1),
    "day": relativedelta(days=1),
}
_UNITS = {
    **dict.fromkeys(("y", "yr", "year"), relativedelta(years=1)),
    **dict.fromkeys(("mo", "mon", "month"), _STEPS["month"]),
    **dict.fromkeys(("w", "week"), _STEPS["week"]),
    **dict.fromkeys(("d", "day"), _STEPS["day"]),
    **dict.fromkeys(("h", "hr", "hour"), relativedelta(hours=1)),
    **dict.fromkeys(("min", "minute"), relativedelta(minutes=1)),
    **dict.fromkeys(("s", "sec", "second"), relativedelta(seconds=1)),
    **dict.fromkeys(("ms", "millisecond"), relativedelta(microseconds=1000)),
}


def parse_duration(text: str) -> relativedelta:
    """`3 months`, `1 year 6 months`, `250ms`."""
    # Each space can belong to only one part of the pattern, or a mismatch would take for ever.
    term, words = r"(\d{1,6})\s*([a-z]+)[\s,]*", text.lower().strip()
    terms = re.findall(term, words) if re.fullmatch(f"({term})+", words) else []
    units = [_UNITS.get(unit) or _UNITS.get(unit.removesuffix("s")) for _, unit in terms]
    if not units or None in units:
        raise ValueError(
            f"{text!r} is not a duration; write whole numbers with units,"
            ' such as "3 months", "7 days", "30 minutes" or "250 ms"'
        )
    total = relativedelta()
    for (count, _), unit in zip(terms, filter(None, units), strict=True):
        total += unit * int(count)
    if total.years + total.days / 365 > 500:
        raise ValueError(f"{text!r} is longer than the limit of 500 years")
    return total


def seconds(duration: relativedelta) -> float:
    """The length of a duration, taking months as they fall from January on."""
    return (_UNIX + duration - _UNIX).total_seconds()


@dataclass(frozen=True, order=True)
class Span:
    """From `start` up to but not including `end`."""

    start: datetime
    end: datetime

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    @property
    def bounded(self) -> bool:
        return self.start > BEGINNING and self.end < END


@dataclass(frozen=True)
class Period:
    """The PERIOD argument: whole days, in no zone yet. An end that is left open is None."""

    text: str
    first: date | None
    after: date | None

    @classmethod
    def parse(cls, text: str) -> "Period":
        start, dots, end = text.partition("..")
        try:
            first = None if dots and not start.strip() else _days(start)[0]
            after = None if dots and not end.strip() else _days(end if dots else start)[1]
        except ValueError:
            raise ConfigError(
                f"{text!r} is not a period",
                hint="write 2018-01, 2018-01-15, 2018, or a range such as 2018-01..2018-06,"
                " ..2018-06 or 2018-06..",
            ) from None
        if first and after and first >= after:
            raise ConfigError(f"{text} ends before it starts", hint=f"write {end}..{start}")
        return cls(text, first, after)


def _days(text: str) -> tuple[date, date]:
    match = re.fullmatch(r"([1-8]\d{3})(?:-(\d\d?)(?:-(\d\d?))?)?", text.strip())
    if not match:
        raise ValueError(text)
    year, month, day = match.groups()
    first = date(int(year), int(month or 1), int(day or 1))
    return first, first + _UNITS["day" if day else "month" if month else "year"]


@dataclass(frozen=True)
class Key:
    """A partition key, and the translation between its values and instants."""

    column: str
    type: str  # one of EPOCH_TYPES or TIME_TYPES
    epoch: Epoch = "s"

    @property
    def is_epoch(self) -> bool:
        return self.type in EPOCH_TYPES

    @property
    def is_integer(self) -> bool:
        return self.type in _LARGEST

    @property
    def is_wall_clock(self) -> bool:
        return self.type in ("timestamp", "date")

    @property
    def per_second(self) -> int:
        return _PER_SECOND[self.epoch]

    @property
    def last_instant(self) -> datetime:
        return self.instant(str(_LARGEST[self.type])) if self.is_integer else END

    def is_plausible(self, instant: datetime) -> bool:
        """Counted in the wrong unit, an epoch lands in 1970 or in the far future."""
        return (1975 if self.is_epoch else 1600) <= instant.year <= 2500

    def instant(self, value: str) -> datetime:
        """The instant of a value as PostgreSQL prints it."""
        try:
            if self.is_epoch:
                moment = _UNIX + Fraction(value) * 10**6 // self.per_second * _MICROSECOND
            else:
                moment = datetime.fromisoformat(value)
                moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        except (ValueError, OverflowError):  # MINVALUE, infinity, or years beyond Python's
            early = value == "MINVALUE" or value.startswith("-") or value.endswith("BC")
            return BEGINNING if early else END
        return min(max(moment, BEGINNING), END)

    def value(self, instant: datetime) -> str | None:
        """The value at an instant, or None if the type ends before it."""
        if instant > self.last_instant:
            return None
        if self.is_epoch:
            return str((instant - _UNIX) // _MICROSECOND * self.per_second // 10**6)
        if self.type == "date":
            return str(instant.date())
        return str(instant.replace(tzinfo=None) if self.is_wall_clock else instant)


@dataclass(frozen=True)
class Calendar:
    """Where the periods of one table start."""

    key: Key
    zone: tzinfo = UTC
    interval: Interval = "month"
    weekday: int = 0

    @classmethod
    def infer(
        cls,
        key: Key,
        spans: Sequence[Span],
        zone: tzinfo | None,
        interval: Interval | None,
        server_zone: str,
    ) -> "Calendar":
        """Take what was not configured from the existing partitions."""
        spans = sorted(span for span in spans if span.bounded)
        if not spans:
            return cls(key, zone or UTC, interval or "month")
        if zone is None:
            zone = UTC if key.is_wall_clock else _zone_of(spans, server_zone)
        days = (spans[-1].end - spans[-1].start).days
        newest: Interval = "day" if days <= 2 else "week" if days <= 10 else "month"
        weekday = cls(key, zone).day(spans[-1].end).weekday() if newest == "week" else 0
        return cls(key, zone, interval or newest, weekday)

    @property
    def _bounds_zone(self) -> tzinfo:
        return UTC if self.key.is_wall_clock else self.zone

    def now(self, now: datetime) -> datetime:
        """The present, comparable with this table's bounds."""
        return now.astimezone(self.zone).replace(tzinfo=UTC) if self.key.is_wall_clock else now

    def day(self, instant: datetime) -> date:
        return instant.astimezone(self._bounds_zone).date()

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self._bounds_zone).astimezone(UTC)

    def span(self, period: Period) -> Span:
        return Span(
            self.midnight(period.first) if period.first else BEGINNING,
            self.midnight(period.after) if period.after else END,
        )

    def period_at(self, instant: datetime, ahead: int = 0) -> Span:
        """The month, week or day that holds an instant, or the one `ahead` of it."""
        day = self.day(instant)
        if self.interval == "month":
            day = day.replace(day=1)
        elif self.interval == "week":
            day -= timedelta(days=(day.weekday() - self.weekday) % 7)
        step = _STEPS[self.interval]
        return Span(self.midnight(day + step * ahead), self.midnight(day + step * (ahead + 1)))

    def periods_of(self, spans: Iterable[Span], horizon: datetime) -> list[Span]:
        """The periods before `horizon` in which spans start or end, as far as they are credible."""
        instants = {at for span in spans for at in (span.start, span.end) if at < horizon}
        return sorted({self.period_at(at) for at in instants if self.key.is_plausible(at)})

    def is_past(self, span: Span, age: relativedelta | None, now: datetime) -> bool:
        """Whether all of a span is older than `age`; None is never."""
        return age is not None and span.end.astimezone(self._bounds_zone) + age <= self.now(now)

    def uncovered(self, wanted: Span, existing: Sequence[Span]) -> Iterator[Span]:
        """New spans that, with the existing ones, cover `wanted` without gap or overlap."""
        ahead = sorted((span for span in existing if span.end > wanted.start), reverse=True)
        cursor = wanted.start
        while cursor < wanted.end and cursor <= self.key.last_instant:
            if ahead and ahead[-1].start <= cursor:
                cursor = ahead.pop().end
                continue
            end = self.period_at(cursor).end
            if end - cursor < timedelta(hours=15):  # the sliver left by a change of zone
                end = self.period_at(end).end
            end = END if end > self.key.last_instant else end
            end = min(end, ahead[-1].start) if ahead else end
            yield Span(cursor, end)
            cursor = end

    def label(self, span: Span) -> str:
        """A span in the words of PERIOD, as far as they reach."""
        first, after = self.day(span.start), self.day(span.end)
        last = self.day(span.end - _MICROSECOND)
        if not span.bounded:
            return f"{first if span.start > BEGINNING else ''}..{last if span.end < END else ''}"
        if span != Span(self.midnight(first), self.midnight(after)):
            start, end = (at.astimezone(self._bounds_zone) for at in (span.start, span.end))
            return f"{start:%Y-%m-%dT%H:%M:%S}..{end:%Y-%m-%dT%H:%M:%S}"
        form = "%Y-%m" if first.day == after.day == 1 else "%Y-%m-%d"
        return "..".join(dict.fromkeys((first.strftime(form), last.strftime(form))))


def _zone_of(spans: Sequence[Span], server_zone: str) -> tzinfo:
    """A zone in which the bounds, or else the newest of them, fall on midnight."""

    def candidates() -> Iterator[tzinfo]:
        yield UTC
        # Fixed offsets before places: without evidence of daylight saving, assume none.
        names = sorted(available_timezones(), key=lambda n: (n != server_zone, n[:4] != "Etc/", n))
        yield from map(ZoneInfo, names)

    for evidence in (spans, spans[-1:]):
        bounds = {bound for span in evidence for bound in (span.start, span.end)}
        for zone in candidates():
            calendar = Calendar(Key("", "timestamptz"), zone)
            if all(calendar.midnight(calendar.day(bound)) == bound for bound in bounds):
                return zone
    return UTC
