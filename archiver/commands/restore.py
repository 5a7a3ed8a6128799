"""`restore`: bring the chosen partitions back to the primary."""

from archiver.actions.base import Action
from archiver.actions.relocations import Restore
from archiver.commands.selection import Selection, on_partitions
from archiver.db import Context
from archiver.tables.model import Partition, Table


def restore(context: Context, selection: Selection, accept_damage: bool) -> int:
    def choose(table: Table, partition: Partition) -> Action | str:
        if partition.is_local:
            return "is already on the primary"
        return Restore(table, partition.span, accept_damage=accept_damage)

    return on_partitions(context, selection, choose)
