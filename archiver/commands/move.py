"""`move`: archive the chosen partitions, or back out of an unfinished move."""

from collections.abc import Iterator

from archiver.actions.base import Action, Night
from archiver.actions.recover import Recover
from archiver.actions.relocations import Move
from archiver.archive.overview import TableState
from archiver.commands.selection import Selection, on_partitions, on_tables, require_over
from archiver.config import LayoutName
from archiver.db import Context
from archiver.tables.model import Partition, Table


def move(
    context: Context, selection: Selection, to: str | None, layout: LayoutName | None, force: bool
) -> int:
    if to is not None:
        context.config.archive_name(to)

    def choose(table: Table, partition: Partition) -> Action | str:
        if partition.archived and to in (None, partition.archived.archive):
            return f"is already archived on {partition.archived.archive}"
        if not force:
            require_over(context, table, partition)
        archive = context.config.archive_name(to or table.config.archive)
        return Move(table, partition.span, to=archive, layout=layout or table.config.layout)

    return on_partitions(context, selection, choose)


def abort_moves(context: Context, selection: Selection, **_: object) -> int:
    """Undo moves that have not swapped yet; those that have can only be finished."""

    def pick(table: Table) -> Iterator[Action]:
        for action in Recover.due(Night(TableState(table), context.config, context.now)):
            if action.attempt is None or selection.includes(table, action.span):
                if action.attempt and action.attempt.state == "swapped":
                    context.report.warning(
                        f"{action.label} has moved already; `archiver restore` reverses that"
                    )
                yield action

    return on_tables(context, selection, pick, idle="there is no unfinished move", recover=False)
