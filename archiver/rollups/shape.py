"""What a table's rollups are made of: the series, the time, the values and the zone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from archiver.buckets import Width
from archiver.catalog.definition import Column, Index, describe
from archiver.db import Session
from archiver.db.sql import derived
from archiver.errors import ArchiverError
from archiver.rollups.records import Field, Role, Rollup
from archiver.schema import partitions
from archiver.tables.model import Partition, Table

FLOATS = ("float4", "float8")
EXACT = ("int2", "int4", "int8", "numeric")  # each holds all values of those before it
START_AFRESH = (
    "to start afresh, rename its rollup tables, which keeps them as they are, or drop them"
)


@dataclass(frozen=True)
class Shape:
    table: Table
    widths: Sequence[Width]  # those that are to be filled
    series: tuple[Column, ...]
    zone: ZoneInfo
    before: tuple[Field, ...] = ()  # the columns that the rollups have now

    @property
    def time(self) -> Column:
        return self.table.parent.column(self.table.key.column)

    @property
    def values(self) -> list[Column]:
        """The numeric columns that are neither the series, the time, nor the id of a row."""
        others = (c for c in self.table.parent.columns if c not in (*self.series, self.time))
        return [c for c in others if c.base in EXACT + FLOATS and not (c.virtual or _is_row_id(c))]

    @property
    def fields(self) -> tuple[Field, ...]:
        """The columns of a rollup."""
        return tuple(self._fields())

    def _fields(self) -> Iterator[Field]:
        ids = self.table.column_names.numbers
        for column in self.series:
            yield Field(ids[column.name], "series", column.name, column.type, column.collation)
        yield Field(ids[self.time.name], "time", self.time.name, self.time.type)
        extremes = {field.id: field.type for field in self.before if field.role == "min"}
        for column in self.values:
            extreme = _holding_both(extremes.get(ids[column.name], column.base), column.base)
            mean = "float8" if column.base in FLOATS else "numeric"
            types: dict[Role, str] = {"min": extreme, "max": extreme, "avg": mean, "count": "int8"}
            for role, kind in types.items():
                yield Field(ids[column.name], role, derived(column.name, f"_{role}"), kind)

    def column(self, field: Field) -> Column:
        """The parent's column that a field comes from."""
        ids = self.table.column_names.numbers
        return next(c for c in self.table.parent.columns if ids[c.name] == field.id)


def choose(
    session: Session,
    table: Table,
    widths: Sequence[Width],
    rollups: Sequence[Rollup],
    *,
    fixed: bool,
) -> Shape:
    """The shape that rollups should have. If they are `fixed`, their series and zone must stay.

    They are once they have buckets that could not be computed again.
    """
    zone = ZoneInfo("UTC" if table.key.is_wall_clock else str(table.calendar.zone))
    by_id = {table.column_names.numbers[c.name]: c for c in table.parent.columns}
    before = rollups[0].fields if rollups else ()
    had = [field for field in before if field.role == "series"]
    lost = [field.name for field in had if field.id not in by_id]
    if rollups and fixed:
        if lost:
            raise ArchiverError(
                f"cannot roll up {table.name}: its series column {lost[0]} has been dropped",
                detail="The buckets of dropped periods cannot be grouped in another way.",
                hint=START_AFRESH,
            )
        zone = ZoneInfo(rollups[0].zone)
    elif lost or not had or table.config.order_by:
        return Shape(table, widths, _series(session, table), zone, before)
    return Shape(table, widths, tuple(by_id[field.id] for field in had), zone, before)


def disregarded(shape: Shape) -> Iterator[str]:
    """The settings that rollups which are fixed cannot follow."""
    table, names = shape.table, [column.name for column in shape.series]
    zone, order = table.config.timezone, table.config.order_by
    if zone and not table.key.is_wall_clock and str(zone) != str(shape.zone):
        yield f"its rollups keep the time zone {shape.zone}, which dropped periods have"
    if order and set(_before_time(table, order)) != set(names):
        yield f"its rollups keep the series ({', '.join(names)}), which dropped periods have"


def _series(session: Session, table: Table) -> tuple[Column, ...]:
    """What partitions are sorted by before the time, but never by the id of a row."""
    ids = {column.name for column in table.parent.columns if _is_row_id(column)}

    def usable(indexes: Iterable[Index]) -> tuple[Index, ...]:
        return tuple(index for index in indexes if ids.isdisjoint(index.columns))

    local = [partition for partition in table.partitions if partition.is_local]
    model = max(local, key=lambda partition: partition.bytes, default=None)
    like = describe(session, model.name) if model else table.parent
    order = partitions.choose_order(
        session,
        replace(
            table,
            parent=replace(table.parent, indexes=usable(table.parent.indexes)),
            moved_keys=usable(table.moved_keys),
        ),
        model or Partition(table.name, "", table.span("FROM (MINVALUE) TO (MAXVALUE)"), "foreign"),
        replace(like, indexes=usable(like.indexes)),
    )
    return tuple(map(table.parent.column, _before_time(table, order)))


def _holding_both(old: str, new: str) -> str:
    """The new type, unless the extremes of old buckets might not fit in it."""
    if new in FLOATS:
        return "float8" if old in ("float8", "numeric") else new
    return "numeric" if old in FLOATS else max(old, new, key=EXACT.index)


def _before_time(table: Table, order: Sequence[str]) -> Sequence[str]:
    return order[: [*order, table.key.column].index(table.key.column)]


def _is_row_id(column: Column) -> bool:
    """A guess does no harm here, so any function that is named after UUIDs counts too."""
    return column.generates_ids or bool(re.search(r"uuid\w*\(", column.default or ""))
