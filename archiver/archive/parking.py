"""Taking an archived partition's foreign table away, and making it again later."""

from dataclasses import replace

from archiver.archive import link, verify
from archiver.catalog.definition import Definition
from archiver.db import Context
from archiver.db.sql import Sql, sql
from archiver.journal import store
from archiver.journal.records import ArchivedTable, SavedDefinition
from archiver.schema import ddl, exchange, partitions
from archiver.tables.model import Table


def park(table: Table, foreign: Definition, archived: ArchivedTable, **state: object) -> list[Sql]:
    """The statements that drop a foreign table, save its definition and record `state`."""
    parked = SavedDefinition(foreign, table.parent.column_names)
    return [
        ddl.detach(table.name, foreign.name),
        sql("DROP FOREIGN TABLE {}", foreign.name),
        store.COPIES.update({"id": archived.id}, parked=parked, **state),
    ]


def unpark(context: Context, table: Table, archived: ArchivedTable, like: Definition) -> list[Sql]:
    """The statements that attach a foreign table like `like`, which is shown to work first."""
    primary, staged = context.primary, exchange.staged_name(archived.id)
    stored = verify.stored_definition(context, archived, table.label(table.span(archived.bound)))
    parked = store.saved_definition(primary, archived, "parked")
    columns = partitions.remapped(table, like.columns, parked)
    location = archived.location(stored.name.schema)
    row_bytes = archived.original_bytes // max(archived.rows, 1)
    trial = link.create_foreign_table(context, table, staged, [], [], location)
    with primary.transaction(rollback=True):
        primary.run(*trial)
        link.probe(primary, staged)
    like = replace(like, row_security=False, forced_row_security=False, policies=())
    return [
        *link.create_foreign_table(
            context, table, staged, columns, like.checks, location, row_bytes
        ),
        *exchange.install(primary, table, staged, like, None),
        store.COPIES.update(
            {"id": archived.id}, state="live", parked=None, stand_in=None, purge_at=None
        ),
    ]
