"""Local stand-ins for archived partitions while their archive is down."""

from contextlib import ExitStack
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
from archiver.schema import containers, ddl, exchange, obstacles, partitions
from archiver.tables.model import Table


class TakeOffline(Action):
    """Put a local table in the place of an archived partition. It needs no archive.

    That is the local part of a container, and otherwise an empty one.
    """

    verb, done = "take offline", "took {} offline"

    def check(self, context: Context, table: Table) -> None:
        partition, kinds = table.at(self.span), obstacles.WHEN_DETACHING
        in_the_way = containers.in_the_way(context.primary, table, partition, kinds)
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
        with ExitStack() as stack:
            if partition.late:
                install = containers.promote_late_part(context, table, partition, like)
            else:
                [(_, install)] = stack.enter_context(staged_empties(primary, table, [like]))
            run_with_locks(
                context,
                f"taking {self.label} offline",
                exchange.locked_with(table, partition.name),
                *parking.park(table, partition, foreign, state="offline"),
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
        if archived is None or context.primary.has_rows(name):
            return False
        exchange.spare_default(context, table, archived.bound)
        remove = [ddl.detach(table.name, name), sql("DROP TABLE {}", name)]
        attach = parking.unpark(context, table, archived, describe(context.primary, name))

        def work(session: Session) -> bool:
            if is_empty := not session.has_rows(name):
                session.run(*remove, *attach)
            return is_empty

        doing = f"bringing {self.label} online"
        return with_locks(context, doing, exchange.locked_with(table, name), work)
