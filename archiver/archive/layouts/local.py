"""An ordinary partition on the primary."""

from archiver.archive.layouts.base import Layout, TableSpec
from archiver.catalog.definition import Index
from archiver.db import Session
from archiver.db.sql import ident
from archiver.schema import ddl


class Local(Layout):
    def __init__(self, spec: TableSpec) -> None:
        super().__init__(spec)
        # By the name that each is built under; the swap gives them their own.
        self.indexes: dict[str, Index] = {}

    def create(self, session: Session) -> None:
        bounds = self.spec.bounds.condition(self.spec.key)
        session.run(
            *ddl.create_table(self.relation, self.spec.like),
            ddl.alter(self.relation, "ADD CONSTRAINT {} CHECK ({})", ident(ddl.BOUNDS), bounds),
        )
        self._add_checks(session, valid=True)

    def wanted_indexes(self, session: Session) -> list[Index]:
        return list(self.spec.like.indexes)

    def index(self, session: Session) -> None:
        wanted = self.wanted_indexes(session)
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
