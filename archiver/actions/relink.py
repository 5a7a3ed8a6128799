"""Bringing the primary's side of archived partitions up to date: their guard and their link."""

from collections.abc import Iterator

from archiver.actions.base import Action, Night
from archiver.archive import guard, repoint
from archiver.db import PRIMARY, Context, Purpose
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import sql
from archiver.journal import installation, origin
from archiver.tables.model import Table


class Guard(Action):
    """Add the triggers that stop a copy of the primary, where they are missing or disabled."""

    verb, done, priority = "guard", "guarded {}", 33
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        if any(p.unguarded for p in night.table.partitions):
            yield cls(night.table, reason="a copy of the primary could write to its archived rows")

    def execute(self, context: Context, table: Table) -> str:
        run_with_locks(context, f"guarding {table.name}", [table.name], guard.update(table.name))
        return "a copy of the primary cannot write to its archived rows"


class Relink(Action):
    """Make a foreign table again on its archive's one link. Format 1 had a link for each parent."""

    verb, done, priority = "relink", "relinked {}", 35

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for p in night.partitions():
            if p.archived and p.server not in (None, origin.link_name(p.archived.archive)):
                yield cls(night.table, p.span, "its table has a link of its own")

    def check(self, context: Context, table: Table) -> None:
        repoint.check(context, table, table.at(self.span))

    def execute(self, context: Context, table: Table) -> str:
        partition = table.at(self.span)
        assert partition.archived is not None
        namespace = installation.open_archive(context, partition.archived.archive)
        repoint.repoint(context, table, partition, partition.archived.location(namespace))
        if not partition.drifted:  # the statistics went with the old foreign table
            reader = context.session(PRIMARY, Purpose.READER)
            with giving_way(context, reader):
                reader.execute(sql("ANALYZE {}", partition.name))
        return ""
