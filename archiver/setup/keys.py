"""Moving a parent's keys and btrees down to its partitions, and back up."""

from collections.abc import Iterator, Sequence

from archiver.archive.following import track
from archiver.catalog.definition import Index, describe, distinct
from archiver.db import Context
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, Sql, ident, load, sql
from archiver.errors import ArchiverError
from archiver.journal import store
from archiver.journal.records import MovedKeys
from archiver.schema import clustering, ddl, groups, live_indexes, obstacles, partitions
from archiver.schema.obstacles import Obstacle
from archiver.schema.statements import naming_a_conflict
from archiver.tables.model import Partition, Table
from archiver.tables.observe import bounds_of_children, observe

_OBSTACLES = {Obstacle.INCOMING_KEY, Obstacle.NOT_OWNER}


def pinned(table: Table) -> list[Index]:
    """The parent's indexes that keep partitions from being archived or clustered."""
    return [index for index in table.parent.indexes if index.enforces or index.method == "btree"]


def move_down_statements(context: Context, table: Table) -> list[Sql]:
    """The work of `move_down` as one transaction, or its refusal."""
    indexes, local = pinned(table), _local(table)
    if not indexes:
        return []
    in_the_way = [
        *obstacles.find(context.primary, table.name, None, _OBSTACLES),
        *(error for p in local if p.detaching for error in obstacles.of_state(table, p)),
    ]
    if any(index.enforces for index in indexes):
        in_the_way += naming_a_conflict(context.primary, table.name)
    needing = context.primary.value(load("setup/publication_needing_key", parent=table.name.quoted))
    if needing and any(index.is_primary_key or index.replica_identity for index in indexes):
        in_the_way.append(
            ArchiverError(
                f"publication {needing} identifies its rows by the parent's key",
                hint="set REPLICA IDENTITY FULL on the parent and its partitions first",
            )
        )
    obstacles.refuse(f"move the keys of {table.name}", in_the_way)
    freed = _freed(context, table).values()
    return [*_drop_from_parent(table), *(drop for drops in freed for drop in drops)]


def _drop_from_parent(table: Table) -> list[Sql]:
    """Dropping a parent's index drops those of its partitions, so they are detached meanwhile."""
    indexes, local = pinned(table), _local(table)
    moved = MovedKeys(tuple(distinct([*table.moved_keys, *indexes])), table.column_names)
    return [
        *(ddl.detach(table.name, partition.name) for partition in local),
        *(_drop(table.name, index) for index in indexes),
        *(ddl.attach(table.name, partition.name, partition.bound) for partition in local),
        *(ddl.drop_bounds(partition.name) for partition in local),
        track(table.name),
        store.MOVED_KEYS.delete(parent=table.name),
        store.MOVED_KEYS.insert(parent=table.name, keys=moved),
    ]


def move_down(context: Context, table: Table) -> None:
    """Leave the parent's keys and btrees on its partitions only, and build any that one lacks."""
    table = _ungrouped(context, table)
    if move_down_statements(context, table):
        doing, freed = f"moving the keys of {table.name}", _freed(context, table)
        with groups.grouped(context, table, prove=True) as few:
            locked = [table.name, *(p.name for p in _local(few)), *groups.members(context, few)]
            run_with_locks(context, doing, locked, *_drop_from_parent(few))
        for name, drops in freed.items():
            run_with_locks(context, doing, [name], *drops)
        names = ", ".join(index.name or "" for index in pinned(table))
        context.report.result(f"moved {names} from {table.name} to its partitions")
    table = observe(context, table.configured)
    for partition in table.lacking_keys:
        _add_missing(context, partition.name, [i for i in table.moved_keys if i.enforces])


def move_up_statements(context: Context, table: Table) -> list[Sql]:
    if not table.moved_keys:
        return []
    if away := [partition for partition in table.partitions if not partition.is_local]:
        raise ArchiverError(
            f"cannot put the keys back on {table.name}: {table.label(away[0].span)} is not local",
            hint="bring every partition home with `archiver restore` first",
        )
    forget = store.MOVED_KEYS.delete(parent=table.name)
    return [forget, *_adopting(context, table.name, table.moved_keys)]


def _adopting(context: Context, parent: Name, indexes: Sequence[Index]) -> Iterator[Sql]:
    """Give a partitioned table indexes that its partitions have already."""
    for name, index in zip(ddl.index_names(context.primary, parent, indexes), indexes, strict=True):
        yield from ddl.create_index(parent, index, name, partitioned=True)


def move_up(context: Context, table: Table) -> None:
    """Put the keys back on the parent. Its new indexes adopt those of the partitions."""
    table = _ungrouped(context, table)
    if statements := move_up_statements(context, table):
        children = [partition.name for partition in table.children]
        for name in children:
            _add_missing(context, name, table.moved_keys)
        doing = f"putting the keys back on {table.name}"
        with groups.grouped(context, table) as few:
            for group in few.groups:
                locked = [group.name, *bounds_of_children(context.primary, group.name)]
                unnamed = [index.unnamed() for index in table.moved_keys]
                run_with_locks(context, doing, locked, *_adopting(context, group.name, unnamed))
            locked = [table.name, *(group.name for group in few.groups), *children]
            run_with_locks(context, doing, locked, *statements)
        context.report.result(f"put the keys back on {table.name}")


def _ungrouped(context: Context, table: Table) -> Table:
    """The table without the groups that an interrupted call has left."""
    groups.dissolve(context, table)
    return observe(context, table.configured)


def _add_missing(context: Context, partition: Name, indexes: Sequence[Index]) -> None:
    for name in live_indexes.add_missing(context, partition, [i.unnamed() for i in indexes]):
        context.report.result(f"built {name} on {partition}")


def _freed(context: Context, table: Table) -> dict[Name, list[Sql]]:
    """By partition, the DROPs of the btrees that clustering had to leave, as they were pinned."""
    drops: dict[Name, list[Sql]] = {}
    for name in (partition.name for partition in table.partitions if partition.tier == "clustered"):
        local = describe(context.primary, name)
        order_by = partitions.sort_order(table, local)
        for index in local.indexes:
            if index.inherited and clustering.is_shed(table, index, order_by):
                drops.setdefault(name, []).append(_drop(name, index))
    return drops


def _local(table: Table) -> list[Partition]:
    """The default comes last, so that it is not scanned as each of the others is attached."""
    return [p for p in table.children if p.tier not in ("archived", "foreign")]


def _drop(table: Name, index: Index) -> Sql:
    if index.constraint:
        return ddl.alter(table, "DROP CONSTRAINT {}", ident(index.name or ""))
    return sql("DROP INDEX {}", Name(table.schema, index.name or ""))
