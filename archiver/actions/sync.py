"""Carrying a migration of the parent to its archived partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from archiver.actions.base import Action, Night
from archiver.actions.relocations import Relocation
from archiver.archive.following import StoredSchema, follow
from archiver.db import Context
from archiver.db.sql import Sql
from archiver.journal import installation
from archiver.tables.model import Partition, Table
from archiver.tables.observe import observe


@dataclass(frozen=True, kw_only=True)
class Sync(Relocation):
    """Have an archived partition follow its parent; by a rewrite only where values change."""

    verb, done, priority = "sync", "synced {}", 50
    heavy = True

    supposing: tuple[Sql, ...] = ()  # for a preview: what the real command would have recorded

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        return cls.among(night.table, list(night.partitions()))

    @classmethod
    def among(
        cls, table: Table, partitions: Sequence[Partition], *supposing: Sql
    ) -> Iterator[Action]:
        for partition in reversed(partitions):  # the newest gets the most late rows
            if partition.drifted and partition.tier == "archived":
                yield cls(table, partition.span, "the parent has changed", supposing=supposing)

    def preview(self, context: Context, table: Table) -> list[str]:
        partition = table.at(self.span)
        assert partition.archived is not None
        with context.primary.transaction(rollback=True):
            context.primary.run(*self.supposing)
            schema = StoredSchema.present(
                context.primary, table.name, partition.foreign_table, partition.archived
            )
            schema.request(context.primary, table.name)
            if not schema.needs_rewrite:
                return []
            return ["it needs a rewrite", *super().preview(context, table)]

    def execute(self, context: Context, table: Table) -> str:
        partition = table.at(self.span)
        assert partition.archived is not None
        installation.open_archive(context, partition.archived.archive)
        follow(context, table.name, partition.foreign_table, partition.archived)
        table = observe(context, table.configured)
        return super().execute(context, table) if table.at(self.span).drifted else "with no rewrite"
