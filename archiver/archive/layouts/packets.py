"""Rows in transit as packets: one for each series in a range of pages, with an array per column.

A time-series table lies on disk roughly in time order. So grouping a range of its pages by series
gives arrays that are nearly always in order already, and takes no sort.
The archive then only has to put the packets in order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from archiver.catalog.definition import Column
from archiver.db.sql import Sql, ident, idents, join, load, raw, sql, when
from archiver.schema import ddl

# Grouping must not merge values that are equal but not identical, such as 1.0 and 1.00.
_SERIES_TYPES = {"int2", "int4", "int8", "text", "varchar", "name", "uuid", "bool", "bytea", "enum"}
_SERIES_TYPES |= {"date", "timestamp", "timestamptz", "inet", "cidr", "macaddr", "oid"}
# A row this small is not toasted, so it takes as much room in an array as it does on its page.
_SMALL_ROW_BYTES = 1000
_MAX_ARRAYS = 200


def can_group_by(column: Column) -> bool:
    return column.base in _SERIES_TYPES and column.deterministic and not column.generated


@dataclass(frozen=True)
class Packets:
    series: Sequence[Column]  # one value in each packet
    arrays: Sequence[Column]  # all other columns

    @property
    def possible(self) -> bool:
        """PostgreSQL has no array of arrays, and a page has room for only so many pointers."""
        return len(self.arrays) <= _MAX_ARRAYS and not any(
            column.is_array for column in self.arrays
        )

    @property
    def key_columns(self) -> list[str]:
        """What the rows of a packet have in common."""
        return [*(column.name for column in self.series), "archiver_bucket"]

    @property
    def key(self) -> Sql:
        return idents(self.key_columns)

    def key_of_row(self, bucket: Sql) -> Sql:
        """The select list that gives `key`, with the expression for a row's bucket."""
        series = (ident(column.name) for column in self.series)
        return join([*series, sql("{} AS archiver_bucket", bucket)])

    @property
    def stored_columns(self) -> Sql:
        """The definitions of the columns that `pack` gives."""
        arrays = (replace(c, type=f"{c.type}[]") for c in self.arrays)
        bucket = raw("archiver_bucket integer")
        return join([*map(ddl.typed, self.series), bucket, *map(ddl.typed, arrays)])

    def pack(self, rows: Sql, bucket: Sql) -> Sql:
        """The query that makes packets of a FROM item, which must have the column ctid.

        A large or compressed row gets a packet of its own. PostgreSQL can put such groups off
        when it runs short of memory, but it lets those that it has begun grow without limit.
        """
        varying = [ident(column.name) for column in self.arrays if column.length < 0]
        return load(
            "layouts/packets",
            key_of_row=self.key_of_row(bucket),
            arrays=self.each("array_agg({})"),
            rows=rows,
            key=self.key,
            alone=when(
                varying,
                ", CASE WHEN {} > {} OR num_nonnulls({}) > 0 THEN ctid END",
                join((sql("coalesce(pg_column_size({}), 0)", name) for name in varying), " + "),
                _SMALL_ROW_BYTES,
                join(sql("pg_column_compression({})", name) for name in varying),
            ),
        )

    def each(self, expression: str) -> Sql:
        """A select list with an expression of each array, under the array's name."""
        names = [ident(column.name) for column in self.arrays]
        return join(sql("{} AS {}", sql(expression, name), name) for name in names)

    def in_order(self, spool: Sql) -> Sql:
        """A FROM item with the spool's packets, by series and then as they lay on the primary.

        array_cat takes the arrays along through the sort, so that the spool is read only once,
        from start to end.
        """
        return sql(
            "(SELECT {key}, {arrays} FROM {spool} ORDER BY {key}, archiver_page) AS packets",
            key=self.key,
            arrays=self.each("array_cat({}, NULL)"),
            spool=spool,
        )

    def rows(self, spool: Sql) -> Sql:
        """A FROM item with the spool's rows.

        Its ORDER BY sorts nothing. It tells the planner that only each series is left to sort.
        """
        return sql(
            "(SELECT {key}, {values} FROM {packets} ORDER BY {key}) AS archiver_rows",
            key=self.key,
            values=self.each("unnest({})"),
            packets=self.in_order(spool),
        )

    def heaviest(self, spool: Sql) -> Sql:
        """A query for the most bytes that the packets of one series and bucket have."""
        size = join((sql("pg_column_size({})", ident(c.name)) for c in self.arrays), " + ")
        return sql(
            "SELECT coalesce(max(n), 0) FROM (SELECT sum({}) AS n FROM {} GROUP BY {}) AS sizes",
            size,
            spool,
            self.key,
        )
