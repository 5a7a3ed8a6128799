"""The columnar layout: a row of arrays for each series and bucket of time, behind a view.

docs/columnar.md describes the stored format.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from archiver.archive.layouts import keys
from archiver.archive.layouts.archived import ArchivedLayout, Owner
from archiver.archive.layouts.base import CHANGES, TableSpec, same
from archiver.archive.layouts.ticks import Ticks
from archiver.catalog.definition import Column, Index
from archiver.db import Session
from archiver.db.sql import Name, Sql, all_of, ident, idents, join, load, raw, sql, when
from archiver.errors import ArchiverError
from archiver.schema import ddl
from archiver.schema.obstacles import Obstacle

# A query unpacks whole batches, and plans one branch of the view for each bucket.
BATCH_ROWS = 4000
BATCH_BYTES = 256 << 10
MAX_BUCKETS = 32
# A batch that is larger all the same is cut into parts of this size.
PART_BYTES = 1 << 20
SAMPLE_ROWS = 50_000
# With fewer such columns, subscripts save less than their longer query takes to plan.
MIN_SUBSCRIPTED = 3

_LAST_PREDICTED = "b.archiver_first + (b.archiver_rows - 1) * b.archiver_step"
_PREDICTED = f"generate_series(b.archiver_first, {_LAST_PREDICTED}, b.archiver_step)"


class Columnar(ArchivedLayout):
    name = "columnar"
    refused_obstacles = frozenset({Obstacle.CHANGE_TRIGGER})
    is_batched = True

    def __init__(self, spec: TableSpec, owner: Owner) -> None:
        super().__init__(spec, owner)
        self.packed = self.relation.plus("_packed")  # a view of the batches' rows
        self._late = self.tables(self.relation)[-1]
        self._ticks = Ticks(spec.key, spec.bounds)
        self._time = spec.like.column(spec.key.column)
        self._series = self.packets.series
        self._values = [c for c in self.columns if c not in (*self._series, self._time)]
        self.edges: list[str] = []  # the time at which each bucket but the first starts
        self._cut = True
        # An element of an array is found at once if all have one length and none is NULL.
        self._fixed = [c for c in self._values if c.length > 0 and not c.is_array]
        self._subscripted = [column for column in self._fixed if column.not_null]

    @staticmethod
    def tables(relation: Name) -> list[Name]:
        return [relation.plus("_batches"), relation.plus("_late")]

    @classmethod
    def drop(cls, relation: Name) -> list[Sql]:
        return [
            sql("DROP VIEW IF EXISTS {}, {}", relation, relation.plus("_packed")),
            *super().drop(relation),
        ]

    def refusals(self) -> Iterator[ArchiverError]:
        hint = 'use layout = "rows"'
        if not self._ticks.are_exact:
            yield ArchiverError(
                "the columnar layout needs bounds at most 35 years apart", hint=hint
            )
        for key in self.spec.keys:
            if not keys.can_look_up(self.spec, key):
                can_be_the_order = key.plain and self._time.name in key.columns
                yield ArchiverError(
                    f"the columnar layout cannot enforce {key.name or key.text}",
                    detail="It enforces plain unique keys that hold the series and the time.",
                    hint=f"{hint}, or set order_by to its columns" if can_be_the_order else hint,
                )

    # Loading

    def survey(self, source: Session, sample: Callable[[float], Sql], rows: int) -> None:
        fraction = min(1.0, SAMPLE_ROWS / max(rows, 1))
        found = source.row(
            load(
                "layouts/columnar_survey",
                series=join((sql("{}, ", ident(c.name)) for c in self._series), ""),
                time=sql("{}::{}", ident(self._time.name), raw(self.spec.key.type)),
                width=self._width(),
                nulls=join(
                    sql("CASE WHEN num_nulls({}) > 0 THEN {} END", ident(c.name), c.name)
                    for c in self._fixed
                ),
                sample=sample(fraction),
                fraction=fraction,
                batch_rows=BATCH_ROWS,
                batch_bytes=BATCH_BYTES,
                max_buckets=MAX_BUCKETS,
            )
        )
        self.edges = found.edges
        self._subscripted = [c for c in self._fixed if c.name not in found.with_nulls]
        # A sample can miss a few enormous values, so where there may be any, always measure.
        unbounded = any(c.length < 0 and c.base != "numeric" for c in self._values)
        self._cut = unbounded or found.heaviest > 4 * PART_BYTES

    def create(self, session: Session) -> None:
        self.create_row_table(session, self._late)
        arrays = [replace(c, type=f"{'text' if c.is_array else c.type}[]") for c in self._values]
        packed = [column.name for column in (self._time, *self._values)]
        session.run(
            load(
                "layouts/columnar_batches",
                table=self.bulk,
                series=join((sql("{}, ", ddl.typed(c)) for c in self._series), ""),
                time=ident(self._time.name),
                ticks=self._ticks.type,
                arrays=join((sql(", {}", ddl.typed(c)) for c in arrays), ""),
                compression=join(sql("ALTER {} SET COMPRESSION pglz", ident(c)) for c in packed),
            ),
            ddl.revoke_all(self.bulk, self.relation.schema),
        )
        self.create_packed_view(session)
        self.register(session)
        self.build(session)
        session.execute(ddl.revoke_all(self.relation, self.relation.schema))

    @property
    def loaded_columns(self) -> Sequence[str]:
        line = ("archiver_rows", "archiver_first", "archiver_step")
        return [*self.sort_columns, *line, self._time.name, *(c.name for c in self._values)]

    @property
    def sort_columns(self) -> Sequence[str]:
        return self.packets.key_columns

    @property
    def bucket(self) -> Sql:
        return self._bucket(ident(self._time.name))

    def export(self, rows: Sql) -> Sql:
        batch, time = self.packets.key, ident(self._time.name)
        values = [
            sql("{c}::text AS {c}" if column.is_array else "{c}", c=ident(column.name))
            for column in self.packets.arrays
        ]
        ordered = sql(
            "SELECT {batch_of_row}, {values} FROM {rows} ORDER BY {batch}, {time}",
            batch_of_row=self.packets.key_of_row(self.bucket),
            values=join(values),
            rows=rows,
            batch=batch,
            time=time,
        )
        if self._cut:
            parts = {"batch": batch, "time": time, "part_bytes": PART_BYTES}
            ordered = load("layouts/columnar_cut", ordered=ordered, width=self._width(), **parts)
        return self._encode(
            sql(
                "SELECT {batch}, {arrays} FROM ({ordered}) AS ordered"
                " GROUP BY {batch} {part} ORDER BY {batch} {part}",
                batch=batch,
                arrays=self.packets.each("array_agg({})"),
                ordered=ordered,
                part=when(self._cut, ", archiver_part"),
            )
        )

    def export_packets(self, archive: Session, spool: Sql) -> Sql:
        """A batch is its packets joined end to end, unless some batch has to be cut into parts."""
        packets = self.packets
        if self._cut and archive.value(packets.heaviest(spool)) > PART_BYTES:
            return super().export_packets(archive, spool)
        archive.execute(load("layouts/joined_arrays"))
        return self._encode(
            load(
                "layouts/columnar_join",
                batch=packets.key,
                time=ident(self._time.name),
                names=idents(column.name for column in packets.arrays),
                joined=packets.each("pg_temp.archiver_joined({})"),
                unnested=packets.each("unnest({})"),
                gathered=packets.each("array_agg({})"),
                packets=packets.in_order(spool),
            )
        )

    def _encode(self, batches: Sql) -> Sql:
        """The stored form of a query's batches, whose arrays are in time order."""

        def ticks(element: str) -> Sql:
            return self._ticks.of(sql(element, ident(self._time.name)))

        return load(
            "layouts/columnar_pack",
            batch=self.packets.key,
            time=ident(self._time.name),
            ticks=self._ticks.type,
            each=ticks("unnest({})"),
            first=ticks("{}[1]"),
            last=ticks("{}[archiver_rows]"),
            this=ticks("{}[archiver_i]"),
            next=ticks("{}[archiver_i + 1]"),
            names=join((sql(", {}", ident(c.name)) for c in self._values), ""),
            batches=batches,
        )

    def index(self, session: Session) -> None:
        lookup = [*(column.name for column in self._series), self._time.name]
        create = "CREATE INDEX {name} ON {table} ({columns})"
        for table, columns in ((self.bulk, self.sort_columns), (self._late, lookup)):
            name = ident(table.plus("_idx").name)
            session.execute(sql(create, name=name, table=table, columns=idents(columns)))
        # Statistics on the arrays would take long to gather and to load, and guide nothing.
        for column in (self._time, *self._values):
            session.execute(ddl.alter(self.bulk, "ALTER {} SET STATISTICS 0", ident(column.name)))

    def _keys(self) -> dict[str, Index]:
        return {self.relation.plus(f"_key{n}").name: key for n, key in enumerate(self.spec.keys)}

    def add_keys(self, session: Session) -> None:
        for name, key in self._keys().items():
            index = "CREATE UNIQUE INDEX {} ON {} ({})"
            session.execute(sql(index, ident(name), self._late, idents(key.columns)))

    def write_function(self) -> Sql:
        """Unpacks the batch of a row that is changed, and keeps all new rows in the late table."""
        candidates = sql("({}) AS t", self._unpacked(self.bulk, self._holds("new")))
        guards = [
            keys.guard(self.spec, key, name, candidates) for name, key in self._keys().items()
        ]
        holding = sql("{} AS b WHERE {}", self.bulk, self._holds("old"))
        # A migration may let later rows have no series.
        lookup = [*(replace(column, not_null=False) for column in self._series), self._time]
        return load(
            "layouts/columnar_write",
            unpack=self._unpack(holding, raw("<archiver loaded>")),
            late=self._late,
            match=all_of(same(column, "t", "old") for column in lookup),
            guards=join(guards, "\n"),
            skipping=keys.SKIPPING,
        )

    def remove(self, session: Session) -> int:
        # One probe for each series and bucket, however many of its rows have changed.
        ticks = self._ticks.of(ident(self._time.name))
        changed = sql(
            "SELECT {batch_of_row}, min({ticks}) AS archiver_from,"
            " max({ticks}) AS archiver_to FROM {changes} WHERE archiver_n < 0 GROUP BY {batch}",
            batch_of_row=self.packets.key_of_row(self.bucket),
            ticks=ticks,
            changes=CHANGES,
            batch=self.packets.key,
        )
        bucket, first, last = (ident("c", f"archiver_{n}") for n in ("bucket", "from", "to"))
        overlaps = self._overlaps("c", bucket, first, last)
        holding = sql("{} AS b USING ({}) AS c WHERE {}", self.bulk, changed, overlaps)
        if session.execute(self._unpack(holding, idents(self.writable))).rowcount > BATCH_ROWS * 10:
            session.execute(sql("ANALYZE {}", self._late))
        return super().remove(session)

    # Pieces of SQL

    def _width(self) -> Sql:
        """About how many bytes a row adds to its batch."""
        fixed = 8 + sum(column.length for column in self._values if column.length > 0)
        varying = [
            sql("coalesce(octet_length({}::text), 0)", ident(column.name))
            for column in self._values
            if column.length < 0
        ]
        return join([sql("{}::int8", fixed), *varying], " + ")

    def _bucket(self, time: Sql) -> Sql:
        """A binary search among the edges, written out, since width_bucket is far slower."""

        def among(first: int, last: int) -> Sql:
            if first == last:
                return sql("{}", first)
            middle = (first + last) // 2
            halves = among(first, middle), among(middle + 1, last)
            return sql("CASE WHEN {} < {} THEN {} ELSE {} END", time, self.edges[middle], *halves)

        return among(0, len(self.edges)) if self.edges else super().bucket

    def _holds(self, row: str) -> Sql:
        """Whether batch b may hold a given row."""
        time = ident(row, self._time.name)
        ticks = self._ticks.of(time)
        return self._overlaps(row, self._bucket(time), ticks, ticks)

    def _overlaps(self, row: str, bucket: Sql, first: Sql, last: Sql) -> Sql:
        """Whether batch b may hold rows of a given row's series, in a bucket, between two ticks."""
        return all_of(
            [
                *(same(column, "b", row) for column in self._series),
                sql("b.archiver_bucket = {}", bucket),
                sql(
                    "{} >= b.archiver_first AND {} <= {} + b.{}[b.archiver_rows]",
                    last,
                    first,
                    raw(_LAST_PREDICTED),
                    ident(self._time.name),
                )
                if self._cut
                else raw("true"),
            ]
        )

    def _unpacked(self, batches: Name | Sql, condition: Sql) -> Sql:
        """The rows of the batches that meet a condition."""

        columns = join(ddl.cast_as(column, self._elements(column)) for column in self.columns)
        return sql("SELECT {} FROM {} AS b WHERE {}", columns, batches, condition)

    def _elements(self, column: Column) -> Sql:
        """For a select list: a column's value in each row of batch b."""
        name = ident("b", column.name)
        if column == self._time:
            return self._ticks.time(sql(_PREDICTED + " + unnest({residuals})", residuals=name))
        return name if column in self._series else sql("unnest({})", name)

    def _branch(self, bucket: int, within: Sql) -> Sql:
        """The rows of one bucket, whose times are known to be `within`."""
        in_bucket, lazy = sql("archiver_bucket = {}", bucket), self._subscripted
        if len(lazy) < MIN_SUBSCRIPTED:
            rows = self._unpacked(self.bulk, in_bucket)
            return sql("SELECT * FROM ({}) AS t WHERE {}", rows, within)
        others = [column for column in self.columns if column not in lazy]
        return load(
            "layouts/columnar_branch",
            columns=join(
                ddl.cast_as(c, sql("{}[archiver_i]", ident(c.name))) if c in lazy else ident(c.name)
                for c in self.columns
            ),
            unnested=join(ddl.cast_as(column, self._elements(column)) for column in others),
            arrays=idents(column.name for column in lazy),
            others=idents(column.name for column in others),
            decompressed=join(sql("array_cat({c}, NULL) AS {c}", c=ident(c.name)) for c in lazy),
            table=self.bulk,
            in_bucket=in_bucket,
            within=within,
        )

    def _unpack(self, batches: Sql, columns: Sql) -> Sql:
        """Move the rows of some batches, called b, to the table of late rows."""
        return sql(
            "WITH taken AS (DELETE FROM {batches} RETURNING b.*)"
            " INSERT INTO {late} ({columns}) SELECT {columns} FROM ({rows}) AS t",
            batches=batches,
            late=self._late,
            columns=columns,
            rows=self._unpacked(ident("taken"), raw("true")),
        )

    def create_packed_view(self, session: Session) -> None:
        """A time filter cannot pass through unnest, but it can rule out a bucket's whole branch."""
        time, starts, ends = ident(self._time.name), [None, *self.edges], [*self.edges, None]
        branches = [
            self._branch(
                bucket,
                all_of(
                    sql(test, time, at)
                    for test, at in (("{} >= {}", start), ("{} < {}", end))
                    if at
                ),
            )
            for bucket, (start, end) in enumerate(zip(starts, ends, strict=True))
        ]
        session.run(
            sql("CREATE OR REPLACE VIEW {} AS {}", self.packed, join(branches, " UNION ALL ")),
            ddl.revoke_all(self.packed, self.packed.schema),
        )
