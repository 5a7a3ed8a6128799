"""`sync`: make the archived partitions match their parents."""

from collections.abc import Iterator

from archiver.actions.base import Action, Night
from archiver.actions.sync import AddLabels, Sync
from archiver.archive.overview import TableState, types_behind
from archiver.commands.selection import Selection, on_tables
from archiver.db import Context
from archiver.journal import installation
from archiver.tables.model import Table


def sync(context: Context, selection: Selection) -> int:
    def pick(table: Table) -> Iterator[Action]:
        for archive in table.archives:
            installation.open_archive(context, archive)
        state = TableState(table, types_behind=types_behind(context, table, table.archives))
        yield from AddLabels.due(Night(state, context.config, context.now))
        yield from Sync.among(table, table.partitions)

    return on_tables(context, selection, pick, idle="the archived partitions match their parents")
