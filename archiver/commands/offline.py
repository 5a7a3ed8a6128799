"""`offline`: put local stand-ins in the place of archived partitions."""

from contextlib import ExitStack

from archiver.actions.base import Action
from archiver.actions.outage import TakeOffline
from archiver.archive import dead_link
from archiver.commands.outage import archives_holding
from archiver.commands.selection import Selection, on_archive, on_tables
from archiver.db import Context
from archiver.tables.model import Table

# Between two looks at an archive, so that one dropped connection hides no rows.
SECOND_LOOK_SECONDS = 2


def offline(
    context: Context, selection: Selection, archive: str | None, *, if_down: bool = False
) -> int:
    """With `if_down`, only the partitions of archives that are down; else it takes no lock."""
    candidates = archives_holding(context, selection, archive, "live")
    is_down = _stays_down if if_down else dead_link.hangs
    down = [name for name in candidates if is_down(context, name)]
    if if_down and not down:
        context.report.result("nothing to do: no archive that is online is down")
        return 0

    def pick(table: Table) -> list[Action]:
        return [
            TakeOffline(table, p.span)
            for name in (down if if_down else [archive])
            for p in on_archive(table, name, "archived")
        ]

    with ExitStack() as stack:
        for name in down:
            stack.enter_context(dead_link.cut_off(context, name, dry_run=selection.dry_run))
        idle = "no archived partition is online"
        return on_tables(context, selection, pick, idle=idle, recover=False)


def _stays_down(context: Context, archive: str) -> bool:
    if not dead_link.why_down(context, archive):
        return False
    context.pause(SECOND_LOOK_SECONDS)
    if reason := dead_link.why_down(context, archive):
        context.report.warning(f"archive {archive} is down: {reason}")
    return bool(reason)
