"""`online`: use the archive again, with the rows that the stand-ins have received."""

from archiver.actions.base import Action
from archiver.actions.outage import BringOnline
from archiver.archive import dead_link
from archiver.commands.outage import archives_holding
from archiver.commands.selection import Selection, on_archive, on_tables
from archiver.db import Context
from archiver.tables.model import Table


def online(
    context: Context, selection: Selection, archive: str | None, *, if_up: bool = False
) -> int:
    """With `if_up`, only the partitions of archives that are up; else it takes no lock."""
    candidates = archives_holding(context, selection, archive, "offline")
    up = [name for name in candidates if if_up and not dead_link.why_down(context, name)]
    if if_up and not up:
        context.report.result("nothing to do: no archive that is offline is up")
        return 0

    def pick(table: Table) -> list[Action]:
        return [
            BringOnline(table, p.span)
            for name in (up if if_up else [archive])
            for p in on_archive(table, name, "offline")
        ]

    return on_tables(context, selection, pick, idle="no partition is offline")
