"""The buckets of a rollup: how wide they are, and where they start in a time zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from dateutil.relativedelta import relativedelta

from archiver.periods import Span, parse_duration, seconds

HOUR, DAY, WEEK, MONTH = 60, 1440, 7 * 1440, 31 * 1440


@dataclass(frozen=True, order=True)
class Width:
    """A part of a day, a day, a week from Monday, or a calendar month."""

    minutes: int

    @classmethod
    def parse(cls, text: str) -> "Width":
        duration = parse_duration(text)
        if duration == relativedelta(months=1):
            return cls(MONTH)
        minutes, rest = divmod(seconds(duration), 60)
        if rest or not minutes or (DAY % minutes and minutes != WEEK):
            raise ValueError(
                f'{text!r} is not the width of a bucket; write "1 month", "1 week", "1 day", or'
                ' whole minutes or hours that divide a day, such as "15 minutes"'
            )
        return cls(int(minutes))

    @property
    def suffix(self) -> str:
        """What follows the parent's name in the name of the rollup."""
        if named := {DAY: "_1d", WEEK: "_1w", MONTH: "_1mo"}.get(self.minutes):
            return named
        return f"_{self.minutes}min" if self.minutes % HOUR else f"_{self.minutes // HOUR}h"

    def buckets(self, span: Span, zone: tzinfo) -> Iterator[Span]:
        """Those that overlap a span, in order."""
        day = span.start.astimezone(zone).date() - timedelta(minutes=max(self.minutes, DAY))
        start = None
        while start is None or start < span.end:
            for end in _starts(self.minutes, day, zone):
                if start and end <= start:  # a clock was set back across midnight
                    continue
                if start and start < span.end and end > span.start:
                    yield Span(start, end)
                start = end
            day += timedelta(days=1)

    def bucket_at(self, instant: datetime, zone: tzinfo) -> Span:
        return next(self.buckets(Span(instant, instant + timedelta.resolution), zone))


@lru_cache(maxsize=64)
def _starts(minutes: int, day: date, zone: tzinfo) -> list[datetime]:
    """The instants of one day at which a bucket starts."""
    if (minutes == WEEK and day.weekday()) or (minutes == MONTH and day.day > 1):
        return []
    midnight = datetime.combine(day, time(), zone)
    readings = [midnight + timedelta(minutes=n) for n in range(0, DAY, minutes)]
    # The hour that is repeated when summer time ends is two buckets, as it is for date_trunc.
    folds = (0, 1) if HOUR % minutes == 0 else (0,)
    return sorted({at.replace(fold=fold).astimezone(UTC) for at in readings for fold in folds})
