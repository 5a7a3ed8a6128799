"""`online`: use the archive again, with the rows that the stand-ins have received."""

from archiver.actions.base import Action
from archiver.actions.outage import BringOnline
from archiver.commands.selection import Selection, on_archive, on_tables
from archiver.db import Context
from archiver.tables.model import Table


def online(context: Context, selection: Selection, archive: str | None) -> int:
    if archive is not None:
        context.config.archive_name(archive)

    def pick(table: Table) -> list[Action]:
        return [BringOnline(table, p.span) for p in on_archive(table, archive, "offline")]

    return on_tables(context, selection, pick, idle="no partition is offline")
