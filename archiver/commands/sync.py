"""`sync`: complete the migrations that the archived partitions have not followed."""

from collections.abc import Iterator, Sequence

from archiver.actions.base import Action
from archiver.actions.sync import Sync
from archiver.archive.following import track
from archiver.commands.selection import Selection, on_tables
from archiver.db import Context
from archiver.db.sql import load, raw, sql
from archiver.errors import ConfigError
from archiver.tables.model import Table


def sync(context: Context, selection: Selection, fill: Sequence[tuple[str, str]]) -> int:
    """`fill` gives the archived rows' value of columns that were added unseen."""
    unused = dict(fill)

    def pick(table: Table) -> Iterator[Action]:
        if not selection.dry_run:
            context.primary.execute(track(table.name))
        for column, value in fill:
            if column in table.parent.names:
                unused.pop(column, None)
                _fill(context, table, column, value, dry_run=selection.dry_run)
        return Sync.among(table, table.partitions)

    code = on_tables(context, selection, pick, idle="the archived partitions match their parents")
    if unused and not code:
        raise ConfigError(f"--fill names {next(iter(unused))}, which is not a column of any table")
    return code


def _fill(context: Context, table: Table, name: str, value: str, *, dry_run: bool) -> None:
    """Record the value, in the form that its type prints, unless the right one is known."""
    typed = sql("{}::{}", None if value == "NULL" else value, raw(table.parent.column(name).type))
    with context.primary.transaction(rollback=dry_run):
        context.primary.execute(track(table.name))
        context.primary.execute(
            load("archive/fill", parent=table.name.quoted, name=name, value=typed)
        )
