"""`compact`: rewrite the chosen partitions in order, where they are."""

from archiver.actions.base import Action
from archiver.actions.relocations import Compact
from archiver.commands.selection import Selection, on_partitions, require_over
from archiver.config import LayoutName
from archiver.db import Context
from archiver.tables.model import Partition, Table


def compact(
    context: Context,
    selection: Selection,
    layout: LayoutName | None,
    force: bool,
    accept_damage: bool,
) -> int:
    def choose(table: Table, partition: Partition) -> Action | str:
        if not force:
            require_over(context, table, partition)
        if partition.is_local and layout == "columnar":
            return "is on the primary, where only rows are stored; left alone"
        wanted = None if partition.is_local else layout or table.config.layout
        return Compact(table, partition.span, layout=wanted, accept_damage=accept_damage)

    return on_partitions(context, selection, choose)
