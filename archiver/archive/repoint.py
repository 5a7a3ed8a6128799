"""Replacing the foreign table of a live partition. ALTER cannot give it another foreign server."""

from archiver.archive import guard, link
from archiver.catalog.definition import describe
from archiver.db import Context, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Sql, ident, load, sql
from archiver.journal.records import Location
from archiver.schema import ddl, exchange, kept_keys, obstacles
from archiver.tables.model import Partition, Table


def check(context: Context, table: Table, partition: Partition) -> None:
    """Raise if something would not survive `repoint`."""
    found = obstacles.find(context.primary, partition.name, table.name, obstacles.WHEN_DETACHING)
    obstacles.refuse(f"relink {table.label(partition.span)}", found)


def repoint(
    context: Context, table: Table, partition: Partition, location: Location, *then: Sql
) -> None:
    """Make an archived partition lead to `location` through that archive's one link.

    `then` are statements for the same transaction.
    """
    archived, name = partition.archived, partition.name
    assert archived is not None
    staged = exchange.staged_name(archived.id)
    row_bytes = archived.original_bytes // max(archived.rows, 1)
    link.try_out(context, table, staged, location)
    exchange.spare_default(context, table, partition.bound)

    def work(session: Session) -> None:
        like = describe(session, name)
        session.run(
            *link.create_foreign_table(
                context, table, staged, like.columns, like.checks, location, row_bytes
            ),
            *(
                sql("ALTER FOREIGN TABLE {} OPTIONS (ADD {} {})", staged, ident(option), value)
                for option, value in session.rows(load("archive/own_options", table=name.quoted))
            ),
            ddl.detach(table.name, name),
            sql("DROP FOREIGN TABLE {}", name),
            *exchange.install(session, table, staged, like, None),
            *then,
            kept_keys.give_triggers(name),
            guard.update(table.name),
        )

    doing = f"relinking {table.label(partition.span)}"
    with_locks(context, doing, exchange.locked_with(table, name), work)
