"""Local stand-ins for archived partitions while their archive is down."""

from dataclasses import replace

from archiver.actions.base import Action
from archiver.actions.relocations import Relocation
from archiver.archive import parking
from archiver.carve.staging import staged_empties
from archiver.catalog.definition import describe
from archiver.db import Context, Session
from archiver.db.locks import run_with_locks, with_locks
from archiver.db.sql import sql
from archiver.journal import store
from archiver.relocate.job import Request
from archiver.schema import ddl, exchange, obstacles, partitions
from archiver.tables.model import Table


class TakeOffline(Action):
    """Put an empty local table in the place of an archived partition. It needs no archive."""

    verb, done = "take offline", "took {} offline"

    def check(self, context: Context, table: Table) -> None:
        name = table.at(self.span).name
        in_the_way = obstacles.find(context.primary, name, table.name, obstacles.WHEN_DETACHING)
        obstacles.refuse(f"take {self.label} offline", in_the_way)

    def execute(self, context: Context, table: Table) -> str:
        primary, partition, archived = context.primary, table.at(self.span), self.archived
        assert archived is not None
        foreign = describe(primary, partition.name)
        like = partitions.as_local(
            table, foreign, store.saved_definition(primary, archived, "home")
        )
        exchange.spare_default(context, table, partition.bound)
        like = partitions.in_existing_tablespaces(context, table, replace(like, unlogged=False))
        with staged_empties(primary, table, [like]) as [(_, install)]:
            run_with_locks(
                context,
                f"taking {self.label} offline",
                exchange.locked_with(table, partition.name),
                *parking.park(table, foreign, archived, state="offline"),
                *install,
                store.COPIES.update({"id": archived.id}, stand_in=partition.name),
            )
        missing = f"its {archived.rows:,} archived rows are MISSING from queries"
        return f"{missing} until `archiver online`"


class BringOnline(Relocation):
    """Attach the archived table again. Rows that the stand-in has are merged by the engine."""

    verb, done = "bring online", "brought {} online"

    @property
    def request(self) -> Request:
        return replace(super().request, verb="merge")

    def execute(self, context: Context, table: Table) -> str:
        if self._replace_if_empty(context, table):
            return "nothing had arrived for it"
        return super().execute(context, table)

    def _replace_if_empty(self, context: Context, table: Table) -> bool:
        name, archived = table.at(self.span).name, self.archived
        has_rows = sql("SELECT EXISTS (SELECT FROM {})", name)
        if archived is None or context.primary.value(has_rows):
            return False
        exchange.spare_default(context, table, archived.bound)
        remove = [ddl.detach(table.name, name), sql("DROP TABLE {}", name)]
        attach = parking.unpark(context, table, archived, describe(context.primary, name))

        def work(session: Session) -> bool:
            if is_empty := not session.value(has_rows):
                session.run(*remove, *attach)
            return is_empty

        doing = f"bringing {self.label} online"
        return with_locks(context, doing, exchange.locked_with(table, name), work)
