"""Dropping partitions that are past drop_after, by way of the trash."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from archiver.actions.base import Action, Night
from archiver.actions.export import before_drop, before_purge
from archiver.actions.outage import BringOnline
from archiver.archive import parking
from archiver.archive.inventory import drop_archived
from archiver.carve.periods import giving_back
from archiver.catalog.definition import describe
from archiver.db import Context, Session, clocks
from archiver.db.locks import with_locks
from archiver.db.sql import sql
from archiver.errors import DisturbedError
from archiver.journal import installation, store
from archiver.journal.records import ArchivedTable, TrashedTable
from archiver.relocate.engine import relocate
from archiver.relocate.job import Request
from archiver.rollups import retention
from archiver.schema import containers, exchange, obstacles
from archiver.tables.model import Table
from archiver.tables.observe import observe
from archiver.trash import local, undrop


class Drop(Action):
    """Take a partition out of its table, and put it in the trash."""

    verb, done, priority = "drop", "dropped {}", 110
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for partition in night.partitions(expired=True):
            yield cls(night.table, partition.span, "past drop_after")

    def waits_for(self, context: Context) -> str:
        is_complete = retention.is_complete(context, self.table.configured, self.span)
        return "" if is_complete else f"the rollups of {self.table.name} are not complete"

    def check(self, context: Context, table: Table) -> None:
        clocks.require_agreement(context)
        partition, kinds = table.at(self.span), obstacles.WHEN_DETACHING
        in_the_way = containers.in_the_way(context.primary, table, partition, kinds)
        obstacles.refuse(f"drop {self.label}", in_the_way)
        if self.archived:
            installation.open_archive(context, self.archived.archive)

    def preview(self, context: Context, table: Table) -> list[str]:
        return before_drop(context, table, self.span, dry_run=True)

    def execute(self, context: Context, table: Table) -> str:
        table = self._with_late_rows_merged(context, table)
        notes = before_drop(context, table, self.span)
        primary, partition = context.primary, table.at(self.span)
        until = context.now + timedelta(seconds=table.config.keep_trash)
        close_rollups = retention.before_drop(context, table, partition, until)
        if partition.archived:
            foreign = describe(primary, partition.name)
            statements = parking.park(table, partition, foreign, state="trash", purge_at=until)
        else:
            statements = list(local.discard(primary, table, partition, until))

        def work(session: Session) -> None:
            session.run(*statements)
            if late := partition.late:
                if session.has_rows(late):
                    raise DisturbedError(
                        f"a late row has just arrived in {self.label}", hint="run this again"
                    )
                session.execute(sql("DROP TABLE {}", late))
            session.run(*cover)
            close_rollups(session)

        with giving_back(context, table, self.span) as (others, cover):
            locked = exchange.locked_with(table, partition.name, *others)
            with_locks(context, f"dropping {self.label}", locked, work)
        notes.append(f"`archiver undrop` can put it back until {until:%Y-%m-%d %H:%M} UTC")
        return "; ".join(notes)

    def _with_late_rows_merged(self, context: Context, table: Table) -> Table:
        """The trash keeps a period in one table, so the rows of a local part join the archived."""
        late, archived = table.at(self.span).late, table.at(self.span).archived
        if not (archived and late and context.primary.has_rows(late)):
            return table
        request = Request(self.verb, self.span, archived.archive, archived.layout, divide=False)
        relocate(context, table, request)
        return observe(context, table.configured)


@dataclass(frozen=True, kw_only=True)
class OnTrash(Action):
    """An action on something that has been dropped."""

    trashed: ArchivedTable | TrashedTable

    @property
    def archived(self) -> ArchivedTable | None:
        return self.trashed if isinstance(self.trashed, ArchivedTable) else None

    @property
    def bytes(self) -> int:
        return (
            (self.trashed.bytes or 0) if isinstance(self.trashed, TrashedTable) else super().bytes
        )


class Purge(OnTrash):
    """Delete it for good."""

    verb, done, priority = "purge", "purged {} from the trash", 120
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table = night.table
        for trashed in table.trash:
            span, is_over = (
                table.span(trashed.bound),
                trashed.purge_at and trashed.purge_at <= night.now,
            )
            if is_over and night.is_past(span, table.config.drop_after):
                yield cls(table, span, "its time in the trash is over", trashed=trashed)

    def check(self, context: Context, table: Table) -> None:
        clocks.require_agreement(context)

    def preview(self, context: Context, table: Table) -> list[str]:
        return before_purge(context, table, self.trashed, dry_run=True)

    def execute(self, context: Context, table: Table) -> str:
        notes = before_purge(context, table, self.trashed)
        context.primary.execute(retention.purged(table, self.trashed))
        if isinstance(self.trashed, TrashedTable):
            local.purge(context, self.trashed)
        else:
            drop_archived(context, self.trashed.location(installation.namespace(context)))
            context.primary.execute(store.COPIES.delete(id=self.trashed.id))
        return "; ".join(notes)


class Undrop(OnTrash):
    """Make it a partition again, with the rows that have arrived for its period since."""

    verb, done = "undrop", "put {} back"

    def check(self, context: Context, table: Table) -> None:
        undrop.check(context, table, self.trashed)

    def execute(self, context: Context, table: Table) -> str:
        if isinstance(self.trashed, TrashedTable):
            notes = [undrop.from_local(context, table, self.trashed)]
        else:
            undrop.as_offline(context, table, self.trashed)
            table = observe(context, table.configured)
            notes = [BringOnline(table, self.span).execute(context, table)]
        if table.calendar.is_past(self.span, table.config.drop_after, context.now):
            notes.append("the next `archiver run` drops it again unless drop_after is raised")
        return "; ".join(filter(None, notes))
