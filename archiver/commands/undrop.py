"""`undrop`: put partitions back from the trash."""

from collections.abc import Iterator

from archiver.actions.base import Action
from archiver.actions.outage import BringOnline
from archiver.actions.trash import Undrop
from archiver.commands.selection import Selection, on_tables, selected
from archiver.db import Context
from archiver.journal.records import ArchivedTable
from archiver.tables.model import Partition, Table


def undrop(context: Context, selection: Selection) -> int:
    def pick(table: Table) -> Iterator[Action]:
        # Rows can be merged into a local partition, so of two with one period the local goes first.
        for trashed in sorted(table.trash, key=lambda trashed: isinstance(trashed, ArchivedTable)):
            if selection.includes(table, span := table.span(trashed.bound)):
                yield Undrop(table, span, trashed=trashed)
        dropped = {table.span(trashed.bound) for trashed in table.trash}
        for partition in selected(context, table, selection):
            matched.append(partition)
            if partition.tier == "offline":  # as an interrupted undrop leaves it
                yield BringOnline(table, partition.span)
            elif partition.span not in dropped:
                context.report.result(f"{table.label(partition.span)} is not dropped")

    matched: list[Partition] = []
    return on_tables(context, selection, pick, require=lambda: bool(matched))
