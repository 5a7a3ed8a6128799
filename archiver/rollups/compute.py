"""Computing buckets where the rows are, and writing them to the rollups on the primary.

One scan serves all of a table's rollups. It groups the rows by slot, the time between one start or
end of a bucket and the next, and only those groups travel to the primary.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from psycopg import errors

from archiver.db import DatabaseError, Session
from archiver.db.pipe import pipe
from archiver.db.sql import Name, Sql, ident, idents, join, raw, sql
from archiver.periods import BEGINNING, END, Span
from archiver.rollups.records import Field, Rollup
from archiver.rollups.shape import FLOATS, Shape
from archiver.rollups.tables import PART_START, as_parts, definitions
from archiver.tables.model import Bounds, gaps

SLOTS = Name("pg_temp", "archiver_slots")
# Beyond this many separate times, one scan from the first to the last is quicker.
MAX_RANGES = 20


@dataclass(frozen=True, order=True)
class Portion:
    """As much of a bucket as one partition answers for."""

    span: Span
    bucket: Span

    @property
    def is_whole(self) -> bool:
        return self.span == self.bucket


def portions(
    shape: Shape, rollup: Rollup, dirty: Iterable[Span], spans: Sequence[Span], until: datetime
) -> list[Portion]:
    """Those within `spans` that overlap the dirty times, and end by `until`."""
    found = {
        Portion(common(bucket, span), bucket)
        for times in merged(dirty)
        for span in spans
        if span.overlaps(times) and times.start < until
        for bucket in rollup.width.buckets(common(times, span), shape.zone)
    }
    return sorted(portion for portion in found if portion.span.end <= until)


def ends_of(spans: Iterable[Span]) -> Iterator[Span]:
    """The first and the last instant of each, where buckets may reach into other partitions."""
    for span in spans:
        if span.start > BEGINNING:
            yield Span(span.start, span.start + timedelta.resolution)
        if span.end < END:
            yield Span(span.end - timedelta.resolution, span.end)


def common(one: Span, other: Span) -> Span:
    return Span(max(one.start, other.start), min(one.end, other.end))


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same times, in as few spans as can be."""
    always = Span(BEGINNING, END)
    return gaps(always, gaps(always, spans))


def times(shape: Shape, instants: Iterable[datetime]) -> Sql:
    """An array of values of the key."""
    values = [shape.table.key.value(instant) for instant in instants]
    return sql("{}::{}[]", values, shape.time.portable_type)


def within(shape: Shape, column: str, spans: Iterable[Span]) -> Sql:
    """The condition that a column with values of the key lies in one of the spans."""
    key = shape.table.key
    named = replace(key, column=column)
    conditions = [Bounds.of(span, key).condition(named) for span in spans]
    return sql("({})", join(conditions or [raw("false")], " OR "))


class Batch:
    """Some portions of each rollup, computed and written in the transaction that `writer` has."""

    def __init__(
        self, writer: Session, shape: Shape, work: Mapping[Rollup, Sequence[Portion]]
    ) -> None:
        self._writer, self._shape, self._work = writer, shape, work
        spans = [portion.span for its in work.values() for portion in its]
        self._limits = sorted({at for span in spans for at in (span.start, span.end)})
        self._ranges = merged(spans)
        if len(self._ranges) > MAX_RANGES:
            self._ranges = [Span(self._limits[0], self._limits[-1])]
        columns = definitions(as_parts(f for f in shape.fields if f.role != "time"))
        writer.execute(sql("CREATE TABLE {} (slot integer, {}) ON COMMIT DROP", SLOTS, columns))

    def scan(self, reader: Session, rows: Sql) -> None:
        """Add the rows of a FROM item that has the parent's columns, on the reader's server."""
        if not self._ranges:
            return
        try:
            self._scan(reader, rows, exact=False)
        except DatabaseError as error:
            if not error.is_a(errors.NumericValueOutOfRange):
                raise
            self._scan(reader, rows, exact=True)  # a sum of floats has overflowed

    def _scan(self, reader: Session, rows: Sql, *, exact: bool) -> None:
        shape = self._shape
        fields = [field for field in shape.fields if field.role != "time"]
        time = sql("{}::{}", ident(shape.time.name), shape.time.portable_type)
        query = sql(
            "SELECT width_bucket({time}, {limits}) {values} FROM {rows}"
            " WHERE {within} GROUP BY {n}",
            time=time,
            limits=times(shape, self._limits),
            values=join((sql(", {}", self._of_rows(f, exact=exact)) for f in fields), ""),
            rows=rows,
            within=within(shape, shape.time.name, self._ranges),
            n=join(sql("{}", n + 1) for n in range(len(shape.series) + 1)),
        )
        with self._writer.transaction(), reader.transaction():
            # The planner expects a group for each time, and would sort every row.
            reader.execute("SET LOCAL enable_sort = off; SET LOCAL work_mem = '64MB'")
            pipe(reader, query, self._writer, sql("{}", SLOTS), binary=False)

    def _of_rows(self, field: Field, *, exact: bool) -> Sql:
        column = self._shape.column(field)
        name = ident(column.name)
        if field.role == "series":
            return name
        if field.role != "avg":
            return sql("{}({})", raw(field.role), name)
        if column.base not in FLOATS:
            return sql("sum({})", name)
        return sql("sum({}::float8::text::numeric)" if exact else "sum({}::float8)", name)

    def write(self, replacing: Sequence[Span], is_settled: Callable[[Span], bool]) -> int:
        """Replace the portions, and all else in `replacing`. Returns how many rows it wrote."""
        shape, writer, written = self._shape, self._writer, 0
        writer.execute(sql("ANALYZE {}", SLOTS))
        for rollup, its in self._work.items():
            whole = [portion for portion in its if portion.is_whole]
            partial = [portion for portion in its if not portion.is_whole]
            shared = sorted({portion.bucket for portion in partial})
            writer.run(
                sql(
                    "DELETE FROM {} WHERE {} AND {} <> ALL ({})",
                    rollup.relation,
                    within(shape, shape.time.name, merged([*replacing, *(p.span for p in whole)])),
                    ident(shape.time.name),
                    times(shape, (bucket.start for bucket in shared)),
                ),
                sql(
                    "DELETE FROM {} WHERE {}",
                    rollup.parts,
                    within(shape, PART_START, merged([*replacing, *(p.span for p in partial)])),
                ),
            )
            if whole:
                insert = _insert(shape, rollup.relation, self._slots_of(whole), is_part=False)
                written += writer.execute(insert).rowcount
            if partial:
                writer.execute(_insert(shape, rollup.parts, self._slots_of(partial), is_part=True))
            written += assemble(writer, shape, rollup, filter(is_settled, shared))
        return written

    def _slots_of(self, some: Sequence[Portion]) -> Sql:
        """A FROM item like the parts, with a row for each slot and series."""
        number = {at: n for n, at in enumerate(self._limits, 1)}
        return sql(
            "{slots} JOIN (SELECT generate_series(first, after - 1) AS slot,"
            " bucket AS {time}, {start}"
            " FROM unnest({firsts}::integer[], {afters}::integer[], {buckets}, {starts})"
            " AS p (first, after, bucket, {start})) AS portions USING (slot)",
            slots=SLOTS,
            time=ident(_time(self._shape).key),
            start=ident(PART_START),
            firsts=[number[portion.span.start] for portion in some],
            afters=[number[portion.span.end] for portion in some],
            buckets=times(self._shape, (portion.bucket.start for portion in some)),
            starts=times(self._shape, (portion.span.start for portion in some)),
        )


def assemble(writer: Session, shape: Shape, rollup: Rollup, buckets: Iterable[Span]) -> int:
    """Put buckets together from their parts. Returns how many rows it wrote."""
    if not (buckets := list(buckets)):
        return 0
    starts = times(shape, (bucket.start for bucket in buckets))
    time = ident(shape.time.name)
    writer.execute(sql("DELETE FROM {} WHERE {} = ANY ({})", rollup.relation, time, starts))
    parts = sql("{} WHERE {}", rollup.parts, within(shape, PART_START, buckets))
    return writer.execute(_insert(shape, rollup.relation, parts, is_part=False)).rowcount


def _time(shape: Shape) -> Field:
    return next(field for field in shape.fields if field.role == "time")


def _insert(shape: Shape, into: Name, rows: Sql, *, is_part: bool) -> Sql:
    """Combine the rows of a FROM item that is like the parts."""

    def combined(field: Field) -> Sql:
        name = ident(field.key)
        if field.role in ("series", "time"):
            return name
        if field.role in ("min", "max"):
            return sql("{}({})", raw(field.role), name)
        if field.role == "count" or is_part:
            return sql("sum({})", name)
        mean = (
            "archiver.float_mean(sum({}), sum({}))"
            if field.type == "float8"
            else "sum({}) / sum({})"
        )
        return sql(mean, name, ident(f"count_{field.id}"))

    fields, extra = shape.fields, [PART_START] * is_part
    # In the order of time, so that a period is read from few pages.
    groups = idents([_time(shape).key, *extra, *(f.key for f in fields if f.role == "series")])
    return sql(
        "INSERT INTO {into} ({columns}) SELECT {values} FROM {rows}"
        " GROUP BY {groups} ORDER BY {groups}",
        into=into,
        columns=idents([*(field.key if is_part else field.name for field in fields), *extra]),
        values=join([*map(combined, fields), *map(ident, extra)]),
        rows=rows,
        groups=groups,
    )
