"""Carrying a migration of the parent to its archived partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from archiver.actions.base import Action, Night
from archiver.actions.relocations import Relocation
from archiver.catalog import types
from archiver.db import Context
from archiver.tables.model import Partition, Table


@dataclass(frozen=True, kw_only=True)
class AddLabels(Action):
    """Give an archive's enums the labels that the primary's have gained."""

    verb, done, priority = "add enum labels for", "added the new enum labels of {}", 40
    archive: str

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for archive in night.state.types_behind:
            yield cls(night.table, reason="an enum has new labels", archive=archive)

    def execute(self, context: Context, table: Table) -> str:
        types.supply(context.session(self.archive), types.enums_of(context.primary, table.name))
        return ""


class Sync(Relocation):
    """Rewrite an archived partition with the parent's present columns."""

    verb, done, priority = "sync", "synced {}", 50
    heavy = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        return cls.among(night.table, list(night.partitions()))

    @classmethod
    def among(cls, table: Table, partitions: Sequence[Partition]) -> Iterator[Action]:
        for partition in reversed(partitions):  # the newest gets the most late rows
            if partition.drifted and partition.tier == "archived":
                yield cls(table, partition.span, "the parent has changed")
