"""Taking an archived partition's foreign table away, and making it again later."""

import json
from dataclasses import replace

from archiver.archive import guard, link, verify
from archiver.archive.following import following, track
from archiver.catalog.definition import Definition
from archiver.db import Context
from archiver.db.sql import Sql, sql
from archiver.journal import store
from archiver.journal.records import ArchivedTable, SavedDefinition
from archiver.schema import ddl, exchange, kept_keys
from archiver.tables.model import Table


def park(table: Table, foreign: Definition, archived: ArchivedTable, **state: object) -> list[Sql]:
    """The statements that drop a foreign table, save its definition and record `state`."""
    parked = SavedDefinition(foreign, table.column_names)
    return [
        track(table.name),
        kept_keys.lock(table.name, archived.bound),
        ddl.detach(table.name, foreign.name),
        sql("DROP FOREIGN TABLE {}", foreign.name),
        store.COPIES.update({"id": archived.id}, parked=parked, **state),
        guard.update(table.name),
    ]


def unpark(context: Context, table: Table, archived: ArchivedTable, like: Definition) -> list[Sql]:
    """The statements that attach a foreign table like `like`, which is shown to work first."""
    primary, staged = context.primary, exchange.staged_name(archived.id)
    stored = verify.stored_definition(context, archived, table.label(table.span(archived.bound)))
    location, like = archived.location(stored.name.schema), _with_columns_of(table.parent, like)
    row_bytes = archived.original_bytes // max(archived.rows, 1)
    columns = tuple(replace(column, remote=None) for column in like.columns)
    create = link.create_foreign_table(
        context, table, staged, columns, like.checks, location, row_bytes
    )
    link.try_out(context, table, staged, location)
    with primary.transaction():  # catch up with the migrations that it has missed
        primary.run(track(table.name), *create)
        primary.execute(following(archived, staged, validate=True))
        primary.execute(sql("DROP FOREIGN TABLE {}", staged))
    state = sql("SELECT stored FROM archiver.copies WHERE id = {}", archived.id)
    mapping = sql(
        "CALL archiver.map_columns({}, {}, true)", staged.quoted, json.dumps(primary.value(state))
    )
    like = replace(like, row_security=False, forced_row_security=False, policies=())
    return [
        *create,
        mapping,
        *exchange.install(primary, table, staged, like, None),
        store.COPIES.update(
            {"id": archived.id}, state="live", parked=None, stand_in=None, purge_at=None
        ),
        kept_keys.give_triggers(like.name),
        guard.update(table.name),
    ]


def _with_columns_of(parent: Definition, like: Definition) -> Definition:
    """`like`, or if the parent has been migrated since, that with the parent's columns."""

    def essentials(table: Definition) -> set[object]:
        return {(c.name, c.type, c.collation, c.not_null, c.generated) for c in table.columns}

    checks = {(check.name, check.text) for check in like.checks}
    same_checks = checks == {(check.name, check.text) for check in parent.checks}
    if like.kind != "f" or (essentials(like) == essentials(parent) and same_checks):
        return like  # a stand-in has followed every migration
    grants = tuple(grant for grant in like.grants if grant.column is None)
    return replace(like, columns=parent.columns, checks=parent.checks, grants=grants)
