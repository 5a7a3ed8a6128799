"""`verify`: prove that the chosen archived partitions are intact."""

from archiver.actions.base import Action
from archiver.actions.upkeep import Verify
from archiver.commands.selection import Selection, on_partitions
from archiver.db import Context
from archiver.tables.model import Partition, Table


def verify(context: Context, selection: Selection) -> int:
    def choose(table: Table, partition: Partition) -> Action | str:
        if partition.archived:
            return Verify(table, partition.span)
        return "is not archived" if selection.period else ""

    return on_partitions(context, selection, choose, changes=False)
