"""`undrop`: put partitions back from the trash."""

from collections.abc import Iterator

from archiver.actions.base import Action
from archiver.actions.trash import Undrop
from archiver.commands.selection import Selection, on_tables, selected
from archiver.db import Context
from archiver.tables.model import Partition, Table


def undrop(context: Context, selection: Selection) -> int:
    def pick(table: Table) -> Iterator[Action]:
        for trashed in table.trash:
            if selection.includes(table, span := table.span(trashed.bound)):
                yield Undrop(table, span, trashed=trashed)
        for partition in selected(context, table, selection):
            context.report.result(f"{table.label(partition.span)} is not dropped")
            matched.append(partition)

    matched: list[Partition] = []
    return on_tables(context, selection, pick, require=lambda: bool(matched))
