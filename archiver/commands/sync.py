"""`sync`: complete the migrations that the archived partitions have not followed."""

from collections.abc import Iterator, Sequence

from archiver.actions.base import Action
from archiver.actions.sync import Sync
from archiver.archive.following import track
from archiver.commands.selection import Selection, on_tables
from archiver.db import Context
from archiver.db.sql import Sql, load, raw, sql
from archiver.errors import ConfigError
from archiver.tables.model import Table


def sync(context: Context, selection: Selection, fill: Sequence[tuple[str, str]]) -> int:
    """`fill` gives the archived rows' value of columns that were added unseen."""
    unused = dict(fill)

    def pick(table: Table) -> Iterator[Action]:
        known = [(column, value) for column, value in fill if column in table.parent.names]
        for column, _ in known:
            unused.pop(column, None)
        records = [track(table.name), *(_fill(table, column, value) for column, value in known)]
        with context.primary.transaction(rollback=selection.dry_run):
            context.primary.run(*records)
        return Sync.among(table, table.partitions, *records)

    code = on_tables(context, selection, pick, idle="the archived partitions match their parents")
    if unused and not code:
        raise ConfigError(f"--fill names {next(iter(unused))}, which is not a column of any table")
    return code


def _fill(table: Table, name: str, value: str) -> Sql:
    """Records the value, in the form that its type prints, unless the right one is known."""
    typed = sql("{}::{}", None if value == "NULL" else value, raw(table.parent.column(name).type))
    return load("archive/fill", parent=table.name.quoted, name=name, value=typed)
