"""Streaming the result of a query on one server into a table on another, in constant memory."""

import select
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import psycopg
from psycopg.copy import LibpqWriter
from psycopg.pq import ExecStatus

from archiver.db.context import Context
from archiver.db.session import Session
from archiver.db.sql import Sql, raw, sql, when

BLOCK_BYTES = 256 << 10


def pipe(
    source: Session,
    query: Sql,
    target: Session,
    into: Sql,
    *,
    freeze: bool = False,
    binary: bool = True,
    large_rows: bool = False,
    on_block: Callable[[int], None] = lambda size: None,
) -> int:
    """COPY from `query` into `table (columns)`. Returns the number of rows.

    A binary COPY holds a thousand rows in the target's memory, however large they are. For
    `large_rows`, a volatile condition makes it store each at once.
    """
    form = raw("binary" if binary else "text")
    blocks = copy_out(source, sql("COPY ({}) TO STDOUT (FORMAT {})", query, form))
    singly = when(large_rows, "WHERE random() < 2")
    statement = sql("COPY {} FROM STDIN (FORMAT {}, FREEZE {}) {}", into, form, freeze, singly)
    return copy_in(target, statement, blocks, on_block)


def copy_in(
    target: Session,
    statement: Sql,
    blocks: Iterable[psycopg.abc.Buffer],
    on_block: Callable[[int], None] = lambda size: None,
) -> int:
    """Feed a COPY FROM STDIN. Returns the number of rows."""
    with target.translating():
        cursor = target.connection.cursor()
        with cursor.copy(statement, writer=_FlushingWriter(cursor, target)) as copy:
            for block in blocks:
                copy.write(block)
                on_block(len(block))
        return cursor.rowcount


class _FlushingWriter(LibpqWriter):
    """libpq buffers without limit for a slow server; wait until each block has left."""

    def __init__(self, cursor: psycopg.Cursor[object], session: Session) -> None:
        super().__init__(cursor)
        self._session = session

    def write(self, data: psycopg.abc.Buffer) -> None:
        super().write(data)
        pgconn = self._session.connection.pgconn
        while pgconn.flush():
            _wait(self._session, select.POLLOUT)


def copy_out(source: Session, statement: Sql) -> Iterator[bytearray]:
    """A COPY TO STDOUT in large blocks of whole rows. psycopg's iterator costs twice as much."""
    with source.translating():
        connection = source.connection
        pgconn = connection.pgconn
        pgconn.send_query(statement.as_bytes(connection))
        while pgconn.flush():
            _wait(source, select.POLLOUT)
        _check_result(source)
        block, next_row = bytearray(), pgconn.get_copy_data
        while True:
            size, row = next_row(1)
            while size > 0:  # ends when libpq's buffer is empty, so the block stays small
                block += row
                size, row = next_row(1)
            if size < 0:
                break
            if len(block) >= BLOCK_BYTES:
                yield block
                block = bytearray()
            _wait(source, select.POLLIN)
        while _check_result(source):
            pass
    yield block


def _check_result(session: Session) -> bool:
    """Wait for the next result and raise its error. False if there are no more."""
    pgconn = session.connection.pgconn
    while pgconn.is_busy():
        _wait(session, select.POLLIN)
    result = pgconn.get_result()
    if result is not None and result.status == ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result is not None


def _wait(session: Session, event: int) -> None:
    pgconn = session.connection.pgconn
    poll = select.poll()
    poll.register(pgconn.socket, event | select.POLLIN)
    poll.poll(200)
    pgconn.consume_input()


class Throttle:
    """Holds a stream of work to a number of bytes a second."""

    def __init__(self, rate: int | None, pause: Callable[[float], None]) -> None:
        self._rate = rate
        self._pause = pause
        self._due = time.monotonic()

    def spend(self, size: int) -> None:
        if self._rate:
            now = time.monotonic()
            # Time spent idle, as during a sort, earns no burst.
            self._due = max(self._due, now - 0.1) + size / self._rate
            self._pause(max(0, self._due - now))


class Meter:
    """Counts the bytes of a stream, shows them as progress, and holds the stream to its rate."""

    def __init__(self, advance: Callable[[int], None], throttle: Throttle) -> None:
        self.bytes = 0
        self._advance, self._throttle = advance, throttle

    def count(self, size: int) -> None:
        self.bytes += size
        self._advance(size)
        self._throttle.spend(size)


@contextmanager
def metered(context: Context, label: str, total: int, rate: int | None) -> Iterator[Meter]:
    """A meter for a step of about `total` bytes, at no more than `rate` a second."""
    with context.report.progress(label, total) as advance:
        yield Meter(advance, Throttle(rate, context.pause))
