"""`restore`: bring the chosen partitions back to the hot tier."""

from archiver.actions.base import Action
from archiver.actions.relocations import Restore
from archiver.commands.selection import Selection, on_partitions
from archiver.db import Context
from archiver.tables.model import Partition, Table


def restore(context: Context, selection: Selection, accept_damage: bool) -> int:
    def choose(table: Table, partition: Partition) -> Action | str:
        if partition.tier == "hot":
            return "is already on the primary, and hot"
        return Restore(table, partition.span, accept_damage=accept_damage)

    return on_partitions(context, selection, choose)
