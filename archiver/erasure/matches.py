"""The list of the rows that meet a condition.

It is complete before the first row is deleted, so a condition that looks at the table itself sees
none of our deletions. It names a row by a hash, and so is no further copy of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from psycopg import errors

from archiver.archive.layouts.base import image
from archiver.catalog.definition import Column
from archiver.db import PRIMARY, Context, DatabaseError, Session
from archiver.db.locks import giving_way
from archiver.db.pipe import pipe
from archiver.db.sql import Name, Sql, ident, load, raw, sql
from archiver.errors import ArchiverError
from archiver.periods import Span
from archiver.tables.model import Table
from archiver.tables.observe import occupied, on_users_search_path

# The foreign table through which a Reading reaches a table on an archive that is no partition.
REMOTE = Name("pg_temp", "archiver_remote")

_LIST = Name("pg_temp", "archiver_matches")
_MISTAKES = (
    errors.ProgrammingError,
    errors.DataError,
    errors.NotSupportedError,
    errors.ReadOnlySqlTransaction,
)


class ConditionError(ArchiverError):
    """The condition cannot be evaluated. The server's words, which may quote it, are the detail."""


@dataclass(frozen=True)
class Reading:
    """How the primary reads the rows of one table."""

    rows: Sql  # a query for the parent's columns, `row_hash`, and perhaps archiver_ctid
    has_ctid: bool = False
    create_remote: Sql | None = None


def row_hash(columns: Sequence[Column]) -> Sql:
    """What names a row with these columns, on any server."""
    return sql("sha256(convert_to({}, 'UTF8'))", image([c for c in columns if not c.virtual]))


@dataclass(frozen=True)
class Matches:
    """A stretch of the list: the matching rows of one table."""

    session: Session
    first: int
    count: int

    def _within(self, first: int, count: int) -> Sql:
        after = min(first + count, self.first + self.count)
        return sql("{} WHERE n >= {} AND n < {}", _LIST, first, after)

    def batches(self, size: int) -> Iterator[Any]:
        """Each has `ctids` and `hashes`."""
        query = "SELECT array_agg(place)::text AS ctids, array_agg(hash)::text AS hashes FROM {}"
        for first in range(self.first, self.first + self.count, size):
            yield self.session.row(sql(query, self._within(first, size)))

    def sent_to(self, target: Session, columns: Sequence[Column]) -> Sql:
        """The condition for these rows in another session, until its transaction ends."""
        target.execute(sql("CREATE TEMP TABLE {} (hash bytea) ON COMMIT DROP", _LIST))
        hashes = sql("SELECT hash FROM {}", self._within(self.first, self.count))
        pipe(self.session, hashes, target, sql("{}", _LIST))
        target.execute(sql("ANALYZE {}", _LIST))
        return sql(
            "EXISTS (SELECT FROM {} AS listed (archiver_hash) WHERE archiver_hash = {})",
            _LIST,
            row_hash(columns),
        )

    def spans(self, table: Table) -> list[Span]:
        """Their first and last instant in each quarter of a day."""
        rows = sql(
            "(SELECT time AS {} FROM {}) AS t",
            ident(table.key.column),
            self._within(self.first, self.count),
        )
        return [span for span, _ in occupied(self.session, rows, table.key)]


class Finder:
    """Makes the list, in a session of its own: it has to outlast those that give way later."""

    def __init__(self, context: Context, table: Table, condition: str) -> None:
        self._context, self._table, self._condition = context, table, raw(condition)
        self._session = Session(PRIMARY, context.config.primary.dsn, for_tables=True)
        self._listed = 0

    def start(self) -> None:
        """Begin with an empty list."""
        self.close()
        time = self._table.parent.column(self._table.key.column).portable_type
        self._session.execute(load("erasure/list", time=time))
        self._listed = 0

    @property
    def nothing(self) -> Matches:
        return Matches(self._session, 0, 0)

    def close(self) -> None:
        self._session.close()

    def find(self, label: str, reading: Reading) -> Matches:
        """Add the matching rows of one table. Raises ConditionError."""
        session, table = self._session, self._table
        insert = load(
            "erasure/find",
            first=self._listed,
            place=raw("archiver_ctid" if reading.has_ctid else "NULL"),
            time=ident(table.key.column),
            rows=reading.rows,
            alias=ident(table.name.name),
            condition=self._condition,
        )
        with giving_way(self._context, session), session.transaction():
            if reading.create_remote:
                session.execute(reading.create_remote)
            count = self._evaluate(label, insert)
            if reading.create_remote:
                session.execute(sql("DROP FOREIGN TABLE {}", REMOTE))
        self._listed += count
        return Matches(session, self._listed - count, count)

    def _evaluate(self, label: str, insert: Sql) -> int:
        session = self._session
        try:
            with on_users_search_path(session), session.translating():
                # A condition on the time then spares the partitions that it rules out.
                session.execute("SET LOCAL constraint_exclusion = on")
                session.execute("SET LOCAL transaction_read_only = on")
                # With binary results the server takes one statement, so none can hide in the text.
                return session.connection.execute(insert, binary=True).rowcount
        except DatabaseError as error:
            if not error.is_a(*_MISTAKES):
                raise
            raise ConditionError(
                f"the condition does not work on {label}",
                detail=f"{error.message}\nNothing was changed.",
                hint=f"write it as a WHERE clause on {self._table.name.name}, without that word;"
                " our role must be able to read any other table that it names",
            ) from error
