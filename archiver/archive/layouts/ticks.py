"""Time as a whole number counted from a partition's lower bound, which packs well."""

import math
from dataclasses import dataclass

from archiver.db.sql import Sql, raw, sql
from archiver.periods import Key
from archiver.tables.model import Bounds


@dataclass(frozen=True)
class Ticks:
    """A tick is the key's own unit: that of an epoch, a day, or a timestamp's microsecond.

    For a double precision epoch it is the gap between two neighbouring values at the lower bound.
    That is a power of two, of which every later value is a whole multiple, so nothing is rounded.
    """

    key: Key
    bounds: Bounds

    @property
    def _origin(self) -> Sql:
        return sql("{}::{}", self.bounds.lower, raw(self.key.type))

    @property
    def _gap(self) -> float:
        return math.ulp(max(float(self.bounds.lower or 0), 0))

    @property
    def total(self) -> float:
        span = self.bounds.span(self.key)
        if self.key.is_integer:
            per_second: float = self.key.per_second
        elif self.key.is_epoch:
            per_second = self.key.per_second / self._gap
        else:
            per_second = 1 / 86400 if self.key.type == "date" else 10**6
        return (span.end - span.start).total_seconds() * per_second

    @property
    def are_exact(self) -> bool:
        """Timestamps pass through float8, and sums must stay clear of the end of int8."""
        limit = 2**60 if self.key.is_integer else 2**50
        return self.bounds.span(self.key).bounded and self.total < limit

    @property
    def type(self) -> Sql:
        """Wide enough for the difference between a row's time and its prediction."""
        return raw("int4" if self.total < 2**29 else "int8")

    def of(self, time: Sql) -> Sql:
        if self.key.type.startswith("timestamp"):
            ticks = "(date_part('epoch', {time} - {origin}) * 1000000)::{type}"
        elif self.key.type == "float8":
            ticks = f"(({{time}} - {{origin}}) / '{self._gap!r}'::float8)::{{type}}"
        else:
            ticks = "({time} - {origin})::{type}"
        return sql(ticks, time=time, origin=self._origin, type=self.type)

    def time(self, ticks: Sql) -> Sql:
        if self.key.type.startswith("timestamp"):
            time = "({origin} + ({ticks}) * interval '1 microsecond')"
        elif self.key.type == "float8":
            time = f"({{origin}} + ({{ticks}}) * '{self._gap!r}'::float8)"
        else:
            time = "({origin} + ({ticks}))"
        return sql(time, origin=self._origin, ticks=ticks)
