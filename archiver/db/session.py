"""A connection with pinned settings, whose failures are errors of ours."""

import logging
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import namedtuple_row

from archiver.db.search_path import BARE, hint_for, prints_names, switch
from archiver.db.server import PRIMARY, DatabaseError, ServerId, UnreachableError
from archiver.db.sql import Name, Sql, ident, join, load, raw, sql
from archiver.errors import ArchiverError

# A peer that has gone silent is noticed within about half a minute.
NETWORK_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}

# The most plans that a session keeps on its server.
KEPT_PLANS = 16

_HINTS: dict[type[psycopg.Error], str] = {
    errors.InsufficientPrivilege: "run `archiver init` with --primary-admin and --archive-admin"
    " to grant what is needed",
    errors.DiskFull: "make room on that server, then run the same command again",
    errors.ConfigurationLimitExceeded: "raise that limit for archiver's role, then try again",
    errors.LockNotAvailable: "another session holds a lock; try again when it has finished",
    errors.SqlclientUnableToEstablishSqlconnection: "the primary cannot reach the archive;"
    " check its `link`, then run `archiver init`",
}

# psycopg would print a rollback that failed, beside the error that caused it.
logging.getLogger("psycopg").setLevel(logging.ERROR)


class Session:
    """One autocommit connection to a server. It connects on first use, and after `close`.

    Every method raises DatabaseError, or UnreachableError if the server is gone. While `deadline`
    is set, on the monotonic clock, the server ends any statement or pause that runs past it.

    One that is `for_tables` can run the functions that the application's tables use, on the path
    that search_path.py describes. An admin's session is not.
    """

    def __init__(
        self, server: ServerId, dsn: str, lock_timeout: float = 30, *, for_tables: bool = False
    ) -> None:
        self.server = server
        self.label = "the primary" if server is PRIMARY else f"archive {server}"
        self.interrupted = False
        self.deadline: float | None = None
        self._dsn = dsn
        self._lock_timeout = lock_timeout
        self._for_tables = for_tables
        self._path = BARE
        self._plans: dict[str, Sql] = {}  # the name of each prepared query, by its text
        self._connection: psycopg.Connection[Any] | None = None

    @property
    def connection(self) -> psycopg.Connection[Any]:
        if self.interrupted:
            raise KeyboardInterrupt
        if self._connection is None:
            self._connection, self._plans = self._connect(), {}
        return self._connection

    @property
    def pid(self) -> int:
        with self.translating():
            return self.connection.info.backend_pid

    @property
    def broken(self) -> bool:
        return self._connection is not None and self._connection.closed

    def _connect(self) -> psycopg.Connection[Any]:
        options: dict[str, Any] = NETWORK_TIMEOUTS | conninfo_to_dict(self._dsn)
        options["client_encoding"] = "UTF8"
        options["application_name"] = f"archiver (pid {os.getpid()} on {socket.gethostname()})"
        try:
            connection: psycopg.Connection[Any] = psycopg.connect(
                autocommit=True, prepare_threshold=None, row_factory=namedtuple_row, **options
            )
        except psycopg.Error as error:
            reason = str(error).splitlines()[0].removeprefix("connection failed: ")
            raise UnreachableError(
                self.server,
                f"cannot connect to {self.label}: {reason}",
                hint="check that it is running, and the address and password in its dsn",
            ) from error
        try:
            with self.translating():
                self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: psycopg.Connection[Any]) -> None:
        # Asked before anything is set: through a pooler our settings would reach other clients.
        if connection.execute("SELECT pg_catalog.pg_backend_pid()").fetchall()[0][0] != (
            connection.info.backend_pid
        ):
            raise ArchiverError(
                f"{self.label} is behind a connection pooler, where our locks would not hold",
                hint="point its dsn at PostgreSQL itself",
            )
        if connection.info.server_version < 150000:
            raise ArchiverError(f"{self.label} is older than PostgreSQL 15", hint="upgrade it")
        connection.execute(load("session", lock_timeout=f"{max(self._lock_timeout, 5):.0f}s"))
        self._path, unpinned = BARE, load("catalog/unpinned_functions", unused_too=False)
        if self._for_tables and connection.execute(unpinned).rowcount:
            path = load("catalog/function_path", unpinned=unpinned)
            choose = sql("SELECT set_config('search_path', ({}), false)", path)
            self._path = connection.execute(choose).fetchall()[0][0]

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn psycopg's errors into ours, without the statement, which may be long or secret."""
        try:
            yield
        except psycopg.Error as error:
            reason = error.diag.message_primary or str(error).partition("\n")[0]
            if self.broken or (isinstance(error, psycopg.OperationalError) and not error.sqlstate):
                raise UnreachableError(
                    self.server,
                    f"lost the connection to {self.label}: {reason}",
                    hint="run the same command again when it is back",
                ) from error
            raise DatabaseError(
                f"{self.label} says: {reason}",
                detail=error.diag.message_detail or "",
                hint=_HINTS.get(type(error)) or hint_for(error) or error.diag.message_hint or "",
            ) from error

    def execute(self, statement: Sql | str) -> psycopg.Cursor[Any]:
        statement = raw(statement) if isinstance(statement, str) else statement
        with self.translating():
            if self.deadline is None:
                return self.connection.execute(statement)
            # The server enforces the deadline, whether a statement is slow or we are.
            left = max(1, int((self.deadline - time.monotonic()) * 1000))
            timed = load("locks/within_deadline", left=left, statement=statement)
            return self.connection.execute(timed).set_result(-2)

    def run(self, *statements: Sql) -> None:
        """Several statements in one round trip and, under a deadline, with one timeout."""
        if statements:
            batch = join(statements, ";\n")
            if self.deadline is not None:
                batch = sql("DO {}", f"BEGIN {batch.as_string()}; END")
            self.execute(batch)

    @contextmanager
    def _qualifying(self, query: Sql | str) -> Iterator[None]:
        """Within it, every name in the result of `query` has its schema."""
        _ = self.connection  # which settles the path
        needed = self._path != BARE and prints_names(query)
        switched = needed and self.execute(switch(self._path, BARE)).rowcount
        try:
            yield
        finally:
            if switched:
                with suppress(DatabaseError):  # the rollback of a failed transaction switches back
                    self.execute(switch(BARE, self._path))

    def _query(self, query: Sql | str) -> psycopg.Cursor[Any]:
        with self._qualifying(query):
            return self.execute(query)

    def prepared_rows(self, query: Sql) -> list[Any]:
        """`rows`, for a query that is slow to plan, and that a swap repeats under its locks.

        psycopg cannot prepare the several statements that a deadline makes of a query.
        """
        with self._qualifying(query):
            if (text := query.as_string()) not in self._plans:
                if len(self._plans) == KEPT_PLANS:
                    self._plans.clear()
                    self.execute("DEALLOCATE ALL")
                name = ident(f"archiver_{secrets.token_hex(8)}")
                self.execute(sql("PREPARE {} AS {}", name, query))
                self._plans[text] = name
            return self.execute(sql("EXECUTE {}", self._plans[text])).fetchall()

    def rows(self, query: Sql | str) -> list[Any]:
        return self._query(query).fetchall()

    def row(self, query: Sql | str) -> Any:
        return self._query(query).fetchone()

    def column(self, query: Sql | str) -> list[Any]:
        """The first value of each row."""
        return [row[0] for row in self.rows(query)]

    def value(self, query: Sql | str) -> Any:
        """The first value of the first row, or None if there is no row."""
        row = self.row(query)
        return None if row is None else row[0]

    def has_rows(self, rows: Name | Sql) -> bool:
        """Whether a table, or a FROM item with its WHERE clause, has any row."""
        return bool(self.value(sql("SELECT EXISTS (SELECT FROM {})", rows)))

    @contextmanager
    def transaction(self, *, one_snapshot: bool = False, rollback: bool = False) -> Iterator[None]:
        """A transaction, or a savepoint in the one that is open.

        `one_snapshot` makes it REPEATABLE READ. `rollback` undoes it at the end, for a rehearsal.
        """
        with self.translating(), self.connection.transaction(force_rollback=rollback):
            try:
                if one_snapshot:
                    self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                yield
            except BaseException:
                if self._is_busy:  # in the middle of a COPY, it could not even roll back
                    self.close()
                raise

    @property
    def _is_busy(self) -> bool:
        connection = self._connection
        return bool(connection and connection.info.transaction_status == TransactionStatus.ACTIVE)

    def cancel(self) -> None:
        """Stop the running statement, if there is one. Safe from any thread."""
        if (connection := self._connection) and self._is_busy:
            with suppress(psycopg.Error):
                connection.cancel_safe(timeout=2)

    def close(self) -> None:
        if self._connection is not None:
            self.cancel()
            self._connection.close()
            self._connection = None
