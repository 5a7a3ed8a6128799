"""An ordinary partition on the primary."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from archiver.archive.layouts.base import Layout, TableSpec
from archiver.catalog.definition import CLUSTERED_MARK, Definition, Index
from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, sql
from archiver.errors import ArchiverError
from archiver.journal.installation import SCHEMA
from archiver.schema import ddl, exchange
from archiver.tables.model import Bounds, Table


class Local(Layout):
    def __init__(self, spec: TableSpec, *, add_brin: bool = False) -> None:
        super().__init__(spec)
        self._add_brin = add_brin
        # By the name that each is built under; the swap gives them their own.
        self.indexes: dict[str, Index] = {}

    def create(self, session: Session) -> None:
        bounds = self.spec.bounds.condition(self.spec.key)
        session.run(
            *ddl.create_table(self.relation, self.spec.like),
            ddl.alter(self.relation, "ADD CONSTRAINT {} CHECK ({})", ident(ddl.BOUNDS), bounds),
        )
        self._add_checks(session, valid=True)

    def index(self, session: Session) -> None:
        wanted = list(self.spec.like.indexes)
        if self._add_brin:
            wanted.append(replace(self.brin(session), comment=CLUSTERED_MARK))
        self.indexes = {f"{self.relation.name}_{n}": index for n, index in enumerate(wanted)}
        for name, index in self.indexes.items():
            with session.transaction():
                session.run(*ddl.create_index(self.relation, index, name))

    def open_for_writes(self, session: Session) -> None:
        self._add_checks(session, valid=False)

    def _add_checks(self, session: Session, *, valid: bool) -> None:
        """Rows may break a NOT VALID check, so such checks go on after the load."""
        checks = [check for check in self.spec.like.checks if check.valid == valid]
        session.run(*ddl.add_checks(self.relation, checks))


@contextmanager
def staged_empty(
    session: Session, table: Table, like: Definition
) -> Iterator[tuple[Name, list[Sql]]]:
    """An empty table out of sight, and the statements that make it the partition `like`.

    It is dropped at the end of the block, unless they have been run.
    """
    staged, bounds = Name(SCHEMA, f"empty_{table.parent.oid}"), Bounds.parse(like.bound or "")
    layout = Local(TableSpec(staged, like, table.key, bounds, (table.key.column,)))
    drop = sql("DROP TABLE IF EXISTS {}", staged)
    with session.transaction():
        session.execute(drop)
        layout.create(session)
        layout.index(session)
        layout.open_for_writes(session)
    try:
        yield staged, exchange.install(session, table, staged, like, layout.indexes)
    finally:
        with suppress(ArchiverError):  # the next one drops it too
            session.execute(drop)
