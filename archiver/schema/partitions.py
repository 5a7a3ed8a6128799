"""What a partition looks like as a local table, be it new or archived, and how it is sorted."""

from collections.abc import Sequence
from dataclasses import replace

from archiver.catalog.definition import (
    CLUSTERED_MARK,
    Column,
    Definition,
    Index,
    follow_renames,
    lacking,
)
from archiver.db import Context, Session
from archiver.db.sql import Name
from archiver.errors import ConfigError
from archiver.journal.records import SavedDefinition
from archiver.schema import series
from archiver.tables.model import Partition, Table


def child_of(
    parent: Definition, name: Name, bound: str, sibling: Definition | None = None
) -> Definition:
    """A new partition, without indexes: like its parent and, in what is its own, its sibling.

    It has no grants. Access through the parent needs none, and they would outlive a REVOKE there.
    """
    own = sibling or replace(parent, row_security=False, forced_row_security=False, policies=())
    identity = own.replica_identity if own.replica_identity != "d" else parent.replica_identity
    return replace(
        own,
        name=name,
        bound=bound,
        owner=parent.owner,
        comment=None,
        unlogged=False,
        tablespace=parent.tablespace or own.tablespace,
        replica_identity=identity,
        has_acl=False,
        grants=(),
        columns=tuple(replace(column, comment=None) for column in parent.columns),
        checks=tuple(replace(check, comment=None) for check in parent.checks),
        indexes=(),
        triggers=(),
    )


def required_indexes(table: Table) -> list[Index]:
    """The indexes of the parent, and those that were moved off it."""
    return [index.unnamed() for index in (*table.parent.indexes, *table.moved_keys)]


def as_local(table: Table, current: Definition, last_local: SavedDefinition) -> Definition:
    """A foreign table's definition, with what only a local table has taken from its old self."""
    old, names = last_local.definition, last_local.names.now(table.column_names)
    required = required_indexes(table)
    still_required = {index.signature for index in required}
    own = [
        index
        for index in follow_renames(old.indexes, names)
        if not index.inherited or index.signature in still_required
    ]
    keys = [index for index in required if index.enforces]
    pinned = [index.unnamed() for index in table.parent.indexes]
    missing = lacking(own, [*keys, *pinned])
    old_columns = {names.get(column.name): column for column in old.columns}

    def stored_as_before(column: Column) -> Column:
        before = old_columns.get(column.name)
        if before is None or before.type != column.type:
            return column
        return replace(column, storage=before.storage, compression=before.compression)

    return replace(
        current,
        unlogged=old.unlogged,
        tablespace=old.tablespace,
        options=old.options,
        replica_identity=old.replica_identity,
        columns=tuple(map(stored_as_before, current.columns)),
        indexes=(*own, *missing),
    )


def in_existing_tablespaces(context: Context, table: Table, like: Definition) -> Definition:
    """A saved definition, with the parent's tablespace for any that has been dropped since."""
    wanted = set(filter(None, [like.tablespace, *(index.tablespace for index in like.indexes)]))
    gone = wanted and wanted - set(context.primary.column("SELECT spcname FROM pg_tablespace"))
    instead = table.parent.tablespace
    for name in sorted(gone):
        context.report.warning(
            f"the tablespace {name} no longer exists, so {like.name} goes to that of its parent"
            f" ({instead or 'the default'})"
        )
    indexes = (replace(i, tablespace=instead) if i.tablespace in gone else i for i in like.indexes)
    tablespace = instead if like.tablespace in gone else like.tablespace
    return replace(like, tablespace=tablespace, indexes=tuple(indexes))


def is_replaced_by_brin(index: Index, order_by: Sequence[str]) -> bool:
    return (
        index.method == "btree"
        and index.plain
        and not index.enforces
        and set(index.columns) <= set(order_by)
    )


def sort_order(table: Table, local: Definition) -> tuple[str, ...]:
    """The order that the configuration or the best index gives; without either, the time."""
    return _declared_order(table, local) or (table.key.column,)


def choose_order(
    session: Session, table: Table, partition: Partition, local: Definition
) -> tuple[str, ...]:
    """The order to write a partition in. If nothing declares one, statistics show the series."""
    if declared := _declared_order(table, local):
        return declared
    others = sorted(table.partitions, key=lambda other: -other.estimated_rows)
    found = series.from_statistics(
        session,
        [column for column in local.columns if column.name != table.key.column],
        # The largest first, so that a short period is sorted like the others.
        [*(other.name for other in others if not other.planned), table.name],
        partition.name if partition.is_local else None,
    )
    return *found, table.key.column


def _declared_order(table: Table, local: Definition) -> tuple[str, ...]:
    """The series and then the time, from the configuration or the best index; else nothing."""
    time, columns = table.key.column, table.config.order_by
    if unknown := [name for name in columns if name not in local.names]:
        raise ConfigError(
            f"order_by names {unknown[0]}, which is not a column of {table.name}",
            hint="its columns are " + ", ".join(local.names),
        )
    if not columns:
        indexes = [
            index
            for index in (*required_indexes(table), *local.indexes)
            if index.columns
            and (index.method == "btree" or index.comment == CLUSTERED_MARK)
            and not _is_random_id(index, local, time)
        ]
        if not indexes:
            return ()
        best = max(
            indexes,
            key=lambda i: (time in i.columns, i.columns != (time,), i.is_primary_key, i.unique),
        )
        columns = (*best.columns[1:], time) if best.columns[0] == time else best.columns
    return tuple(dict.fromkeys((*columns, time)))


def _is_random_id(index: Index, local: Definition, time: str) -> bool:
    """Whether it is a key, such as a UUID, whose order would scatter the times of every series."""
    integers = {column.name for column in local.columns if column.base in ("int2", "int4", "int8")}
    return index.unique and time not in index.columns and index.columns[0] not in integers
