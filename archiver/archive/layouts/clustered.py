"""A sorted partition on the primary, which may be in a compressing tablespace."""

from dataclasses import replace

from archiver.archive.layouts import brin
from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.catalog.definition import Definition, Index
from archiver.db import Session
from archiver.db.sql import ident
from archiver.schema import ddl


class Clustered(Local):
    """Loaded in the tablespace `via`, and then moved to its own.

    COPY extends files with fallocate, and btrfs never compresses those. SET TABLESPACE writes
    them plainly, whatever the server's settings, and keeps the pages frozen and all-visible.
    """

    def __init__(self, spec: TableSpec, hot: Definition, via: str | None) -> None:
        super().__init__(spec)
        self.hot = hot  # what `restore` makes of it
        self.via = via

    @property
    def is_loaded_in_place(self) -> bool:
        return self.via == self.spec.like.tablespace

    def create(self, session: Session) -> None:
        like = replace(self.spec.like, tablespace=self.via)
        Local(replace(self.spec, like=like)).create(session)

    def wanted_indexes(self, session: Session) -> list[Index]:
        spec = self.spec
        summary = brin.for_local(session, self.relation, spec.like, spec.order_by, spec.key.column)
        return [*super().wanted_indexes(session), summary]

    def settle(self, session: Session) -> None:
        """Move the loaded table to its tablespace."""
        if not self.is_loaded_in_place:
            default = (
                "SELECT spcname FROM pg_tablespace t JOIN pg_database ON t.oid = dattablespace"
            )
            name = self.spec.like.tablespace or session.value(
                f"{default} WHERE datname = current_database()"
            )
            session.execute(ddl.alter(self.relation, "SET TABLESPACE {}", ident(name)))
