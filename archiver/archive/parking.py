"""Taking an archived partition's foreign table away, and making it again later."""

from dataclasses import replace

from archiver.archive import guard, id_limits, link, verify
from archiver.archive.following import StoredSchema, following, track
from archiver.catalog.definition import Definition
from archiver.db import Context
from archiver.db.sql import Sql, sql
from archiver.journal import store
from archiver.journal.records import ArchivedTable, Location, SavedDefinition
from archiver.schema import containers, ddl, exchange, kept_keys
from archiver.schema.id_ranges import IdRange
from archiver.tables.model import Partition, Table


def park(table: Table, partition: Partition, like: Definition, **state: object) -> list[Sql]:
    """The statements that drop a foreign table, save its definition `like` and record `state`.

    The local part of a container is left over, as a table by itself.
    """
    archived = partition.archived
    assert archived is not None
    parked = SavedDefinition(replace(like, kind="f", indexes=()), table.column_names)
    return [
        track(table.name),
        kept_keys.lock(table.name, archived.bound),
        *containers.detach(table, partition),
        *containers.drop(partition),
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
    schema = StoredSchema.saved(primary, archived)
    mapping = sql("CALL archiver.map_columns({}, {}, true)", staged.quoted, schema.json)
    like = replace(like, row_security=False, forced_row_security=False, policies=())
    if ids := _id_range(context, location, schema):
        install = _as_container(context, table, archived, like, ids)
    else:
        install = exchange.install(primary, table, staged, like, None)
    return [
        *create,
        mapping,
        *install,
        store.COPIES.update(
            {"id": archived.id}, state="live", parked=None, stand_in=None, purge_at=None
        ),
        kept_keys.give_triggers(like.name),
        guard.update(table.name),
    ]


def _id_range(context: Context, location: Location, schema: StoredSchema) -> IdRange | None:
    """A parked table's range of ids. It loses that if a migration has changed their column."""
    archive = context.session(location.server)
    if ids := id_limits.read(archive, location.relation):
        for name, entry in schema.columns.items():
            if entry["stored"] == ids.column and not entry["steps"]:
                return replace(ids, column=name)
        id_limits.write(archive, location, None)
    return None


def _as_container(
    context: Context, table: Table, archived: ArchivedTable, like: Definition, ids: IdRange
) -> list[Sql]:
    """The statements that attach the staged foreign table beside an empty local part."""
    late, late_like = exchange.staged_late_name(archived.id), containers.late_part(like)
    indexes = {f"{late.name}_{n}": index for n, index in enumerate(late_like.indexes)}
    return [
        *ddl.create_table(late, late_like),
        *ddl.add_checks(late, late_like.checks),
        *(s for name, index in indexes.items() for s in ddl.create_index(late, index, name)),
        sql("ANALYZE {}", late),
        *containers.install(
            context.primary,
            table,
            like,
            ids,
            foreign=exchange.staged_name(archived.id),
            late=late,
            late_like=late_like,
            indexes=indexes,
            replacing=like.indexes,
        ),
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
