"""`cluster`: put the chosen partitions in the clustered tier now."""

from archiver.actions.base import Action
from archiver.actions.relocations import Cluster
from archiver.commands.selection import Selection, on_partitions, require_over
from archiver.db import Context
from archiver.tables.model import Partition, Table


def cluster(context: Context, selection: Selection, force: bool) -> int:
    def choose(table: Table, partition: Partition) -> Action | str:
        if partition.archived:
            return f"is archived on {partition.archived.archive}; left alone"
        if partition.tier == "clustered" and not table.is_misplaced(partition):
            return "is already clustered"
        if not force:
            require_over(context, table, partition)
        return Cluster(table, partition.span)

    return on_partitions(context, selection, choose)
