"""Shared by `offline` and `online`."""

from typing import Literal

from archiver.archive import dead_link
from archiver.commands.selection import Selection
from archiver.db import Context
from archiver.journal import installation, store
from archiver.tables.observe import configured


def archives_holding(
    context: Context, selection: Selection, archive: str | None, state: Literal["live", "offline"]
) -> list[str]:
    """The archives, or the one named, on which a selected table has a partition in that state.

    There are none on a standby, so that a timer can run on every node.
    """
    names = context.config.archives if archive is None else [context.config.archive_name(archive)]
    if installation.is_standby(context.primary):
        return []
    installation.require(context.primary)
    if not selection.dry_run:
        dead_link.reopen(context)
    holding = {
        archived.archive
        for table in configured(context, selection.table)[0]
        for archived in store.COPIES.read(context.primary, parent=table.name, state=state)
    }
    return [name for name in names if name in holding]
