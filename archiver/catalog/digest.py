"""The proof: a count and a sum of 64-bit row hashes, computed by the server that has the rows.

Sums do not depend on order, and they add up, so a table can be compared with another in any
layout, or with an earlier state of itself plus a log of changes. Stored digests depend on every
detail here: changing the hash is a change of format.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from archiver.catalog.definition import Column
from archiver.db import Session
from archiver.db.sql import Sql, ident, join, raw, sql

# PostgreSQL's hash functions are stable across versions, as hash partitions need. They treat
# equal values alike (0 and -0, 1.0 and 1.00), so they serve only where equal means identical,
# and every other type is hashed as text. An integer goes in as the seed, to keep all 64 bits.
_FLOAT = (
    "CASE WHEN {value} = 0 THEN hashint4extended({n}, atan2({value}, -1)::int8)"
    " ELSE hashfloat8extended({value}, {n}) END"
)
_HASHES = {
    **dict.fromkeys(("int2", "int4", "int8"), "hashint4extended({n}, {value})"),
    **dict.fromkeys(("float4", "float8"), _FLOAT),
    **dict.fromkeys(
        ("text", "varchar", "numeric", "bool"), 'hashtextextended({value}::text COLLATE "C", {n})'
    ),
    **dict.fromkeys(
        ("timestamp", "timestamptz", "date", "uuid", "bytea"),
        "CASE WHEN {value} IS NOT NULL THEN hash_array_extended(ARRAY[{value}], {n}) END",
    ),
}
_ANY_OTHER = 'hashtextextended(ROW({value})::text COLLATE "C", {n})'


@dataclass(frozen=True)
class Digest:
    rows: int = 0
    checksum: int = 0

    def __add__(self, other: "Digest") -> "Digest":
        return Digest(self.rows + other.rows, self.checksum + other.checksum)

    def __sub__(self, other: "Digest") -> "Digest":
        return Digest(self.rows - other.rows, self.checksum - other.checksum)

    def difference(self, expected: "Digest") -> str:
        """In words, how this differs from what was expected."""
        if self.rows != expected.rows:
            return f"{self.rows:,} rows where there should be {expected.rows:,}"
        return f"the right number of rows ({self.rows:,}), but other values"


def column_hashes(columns: Sequence[Column]) -> dict[str, str]:
    """By name, each column's part of a row's hash: SQL with %1$s for the value.

    Each has its own seed, by the order of the names, so that of the columns does not matter.
    """
    hashes = {}
    for n, column in enumerate(sorted(columns, key=lambda column: column.known_as), start=1):
        hashed = _HASHES.get(column.base, _ANY_OTHER).format(value="%1$s", n=n)
        hashes[column.name] = f"coalesce({hashed}, hashint4extended(-{n}, 0))"
    return hashes


def row_hash(columns: Sequence[Column]) -> Sql:
    parts = column_hashes(columns).items()
    hashes = (raw(text.replace("%1$s", ident(name).as_string())) for name, text in parts)
    return sql("hashint4extended(0, {})", join(hashes, " # "))


def digest(
    session: Session, rows: Sql, columns: Sequence[Column], weight: str | None = None
) -> Digest:
    """The digest of a FROM item. `weight` names a column that says how often each row counts."""
    return sum_hashes(session, rows, row_hash(columns), weight)


def sum_hashes(session: Session, rows: Sql, hashed: Sql, weight: str | None = None) -> Digest:
    """`digest`, given the hash of one row."""
    sums = sql("count(*), sum({})", hashed)
    if weight:
        sums = sql("sum({n}), sum({n} * {hash}::numeric)", n=ident(weight), hash=hashed)
    count, checksum = session.row(
        sql("SELECT * FROM (SELECT {} FROM {}) AS d (n, sum)", sums, rows)
    )
    return Digest(int(count or 0), int(checksum or 0))
