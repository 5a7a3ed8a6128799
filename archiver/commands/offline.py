"""`offline`: put local stand-ins in the place of archived partitions."""

from archiver.actions.base import Action
from archiver.actions.outage import TakeOffline
from archiver.commands.selection import Selection, on_archive, on_tables
from archiver.db import Context
from archiver.tables.model import Table


def offline(context: Context, selection: Selection, archive: str | None) -> int:
    if archive is not None:
        context.config.archive_name(archive)

    def pick(table: Table) -> list[Action]:
        return [TakeOffline(table, p.span) for p in on_archive(table, archive, "archived")]

    idle = "no archived partition is online"
    return on_tables(context, selection, pick, idle=idle, recover=False)
