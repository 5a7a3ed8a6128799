"""Empty tables that are built out of sight, so that attaching them is all that needs a lock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.catalog.definition import Definition
from archiver.db import Session
from archiver.db.sql import Name, Sql, load, sql
from archiver.errors import ArchiverError
from archiver.journal.installation import SCHEMA
from archiver.schema import exchange
from archiver.tables.model import Bounds, Table


@contextmanager
def staged_empties(
    session: Session, table: Table, wanted: Sequence[Definition]
) -> Iterator[list[tuple[Name, list[Sql]]]]:
    """For each definition, an empty table and the statements that make it that partition.

    Those whose statements have not been run are dropped at the end of the block.
    """
    prefix, staged = f"empty_{table.parent.oid}", []

    def drop() -> None:
        names = session.column(load("carve/staged", prefix=prefix))
        session.run(*(sql("DROP TABLE {}", Name(SCHEMA, name)) for name in names))

    with session.transaction():
        drop()
        for n, like in enumerate(wanted):
            name, bounds = Name(SCHEMA, f"{prefix}_t{n}"), Bounds.parse(like.bound or "")
            layout = Local(TableSpec(name, like, table.key, bounds, (table.key.column,)))
            layout.create(session)
            layout.index(session)
            layout.open_for_writes(session)
            staged.append((name, exchange.install(session, table, name, like, layout.indexes)))
    try:
        yield staged
    finally:
        with suppress(ArchiverError):  # the next call drops them too
            drop()
