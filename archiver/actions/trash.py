"""Dropping partitions that are past drop_after, by way of the trash if they are archived."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from archiver.actions.base import Action, Night
from archiver.archive import parking
from archiver.archive.inventory import drop_archived
from archiver.catalog.definition import describe, exists
from archiver.db import Context
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, sql
from archiver.errors import ArchiverError
from archiver.journal import installation, store
from archiver.journal.records import ArchivedTable
from archiver.schema import ddl, exchange, obstacles
from archiver.tables.model import Table


class Drop(Action):
    """Take a partition out of its table."""

    verb, done, priority = "drop", "dropped {}", 110
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for partition in night.partitions(expired=True):
            yield cls(night.table, partition.span, "past drop_after")

    def check(self, context: Context, table: Table) -> None:
        name = table.at(self.span).name
        in_the_way = obstacles.find(context.primary, name, table.name, obstacles.WHEN_DETACHING)
        obstacles.refuse(f"drop {self.label}", in_the_way)
        if self.archived:
            installation.open_archive(context, self.archived.archive)

    def execute(self, context: Context, table: Table) -> str:
        name = table.at(self.span).name
        if archived := table.at(self.span).archived:
            until = context.now + timedelta(seconds=table.config.keep_trash)
            foreign = describe(context.primary, name)
            statements = parking.park(table, foreign, archived, state="trash", purge_at=until)
            note = f"`archiver undrop` can put it back until {until:%Y-%m-%d %H:%M} UTC"
        else:
            statements, note = [ddl.detach(table.name, name), sql("DROP TABLE {}", name)], ""
        locked = exchange.locked_with(table, name)
        run_with_locks(context, f"dropping {self.label}", locked, *statements)
        return note


@dataclass(frozen=True, kw_only=True)
class OnTrash(Action):
    """An action on something that has been dropped."""

    trashed: ArchivedTable

    @property
    def archived(self) -> ArchivedTable:
        return self.trashed


class Purge(OnTrash):
    """Delete it for good."""

    verb, done, priority = "purge", "purged {} from the trash", 120
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for trashed in night.table.trash:
            if trashed.purge_at and trashed.purge_at <= night.now:
                span = night.table.span(trashed.bound)
                yield cls(night.table, span, "its time in the trash is over", trashed=trashed)

    def execute(self, context: Context, table: Table) -> str:
        drop_archived(context, self.trashed.location(installation.namespace(context)))
        context.primary.execute(store.COPIES.delete(id=self.trashed.id))
        return ""


class Undrop(OnTrash):
    """Make it a partition again."""

    verb, done = "undrop", "put {} back"

    def check(self, context: Context, table: Table) -> None:
        for partition in table.partitions:
            if partition.span.overlaps(self.span):
                raise ArchiverError(
                    f"cannot put {self.label} back: {partition.name} has taken its place",
                    hint="detach that partition first",
                )

    def execute(self, context: Context, table: Table) -> str:
        primary = context.primary
        like = store.saved_definition(primary, self.trashed, "parked").definition
        if exists(primary, like.name):
            free = Name(like.name.schema, ddl.free_name(primary, like.name, "_"))
            like = replace(like, name=free, triggers=())
        statements = parking.unpark(context, table, self.trashed, like)
        doing = f"putting {self.label} back"
        run_with_locks(context, doing, exchange.locked_with(table), *statements)
        if table.calendar.is_past(self.span, table.config.drop_after, context.now):
            return "the next `archiver run` drops it again unless drop_after is raised"
        return ""
