"""Moving a parent's keys, foreign keys and btrees down to its partitions, and back up."""

from collections.abc import Iterator, Sequence

from archiver.archive.following import track
from archiver.catalog.definition import Check, Index, describe, distinct
from archiver.db import Context
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, Sql, ident, sql
from archiver.errors import ArchiverError
from archiver.journal import store
from archiver.journal.records import MovedKeys
from archiver.relocate import prospect
from archiver.schema import (
    clustering,
    ddl,
    foreign_keys,
    groups,
    kept_keys,
    key_limits,
    live_indexes,
    obstacles,
    partitions,
)
from archiver.schema.foreign_keys import ForeignKey
from archiver.schema.kept_keys import KeptKey
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Partition, Table
from archiver.tables.observe import bounds_of_children, observe

_OBSTACLES = {Obstacle.INCOMING_KEY, Obstacle.NOT_OWNER}


def pinned(table: Table) -> list[Index]:
    """The parent's indexes that keep partitions from being archived or clustered."""
    return key_limits.to_move(table.parent.indexes, table.key.column, table.config)


def _pinned_foreign_keys(context: Context, table: Table) -> Sequence[ForeignKey]:
    leaves = prospect.destination(context, table.config)
    return foreign_keys.read(context.primary, table.name) if leaves else ()


def hinder_archiving(context: Context, table: Table) -> bool:
    """Whether the table is meant for an archive, and cannot go there until its keys are moved."""
    has_key = any(index.enforces for index in pinned(table))
    return has_key or bool(_pinned_foreign_keys(context, table))


def examine(context: Context, table: Table, *, rehearse: bool = True) -> bool:
    """Before `move_down`: raise any refusal, and say what will stop working.

    `rehearse` also requires that the table could then be archived, which asks the archive.
    Returns whether there is anything to move.
    """
    if key_limits.stays_in_tablespace(table.config):
        context.report.step(
            f"{table.name} keeps its keys: it has a tablespace, and no archive_after"
        )
    if not move_down_statements(context, table):
        return False
    if rehearse and hinder_archiving(context, table):
        prospect.require_archivable(context, table)
    references = [*_pinned_foreign_keys(context, table)]
    if not references and prospect.destination(context, table.config):
        references = [k for p in _local(table) for k in foreign_keys.read(context.primary, p.name)]
    for sentence in key_limits.given_up(
        table.name, table.key.column, pinned(table), references, table.config.create_partitions
    ):
        context.report.warning(sentence)
    return True


def move_down_statements(context: Context, table: Table) -> list[Sql]:
    """The work of `move_down` as one transaction, or its refusal."""
    indexes, local = pinned(table), _local(table)
    references = _pinned_foreign_keys(context, table)
    if not indexes and not references:
        return []
    in_the_way = [
        *obstacles.find(context.primary, table.name, None, _OBSTACLES),
        *(error for p in local if p.detaching for error in obstacles.of_state(table, p)),
        *key_limits.against_moving(context.primary, table.parent, indexes),
        *(kept_keys.refusals(context.primary, table.name) if references else ()),
    ]
    if references and any(partition.tier == "offline" for partition in table.partitions):
        in_the_way.append(
            ArchiverError(
                f"{references[0].name} has not been tested on the rows that are offline",
                hint="drop it, run `archiver online` and `archiver restore`, and add it again",
            )
        )
    obstacles.refuse(f"move the keys of {table.name}", in_the_way)
    freed = _freed(context, table).values()
    return [*_drop_from_parent(table, references), *(drop for drops in freed for drop in drops)]


def _drop_from_parent(table: Table, references: Sequence[ForeignKey]) -> list[Sql]:
    """Dropping a parent's index drops those of its partitions, so they are detached meanwhile."""
    indexes, local = pinned(table), _local(table)
    moved = MovedKeys(tuple(distinct([*table.moved_keys, *indexes])), table.column_names)
    return [
        *(ddl.detach(table.name, partition.name) for partition in local),
        *(_drop(table.name, index) for index in indexes),
        *(
            [kept_keys.keep(table.name, table.name), kept_keys.drop_real(table.name)]
            if references
            else []
        ),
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
        references = _pinned_foreign_keys(context, table)
        with groups.grouped(context, table, prove=True) as few:
            locked = [table.name, *(p.name for p in _local(few)), *groups.members(context, few)]
            locked += foreign_keys.referenced(references)
            run_with_locks(context, doing, locked, *_drop_from_parent(few, references))
        for name, drops in freed.items():
            run_with_locks(context, doing, [name], *drops)
        names = ", ".join([*(i.name or "" for i in pinned(table)), *(k.name for k in references)])
        context.report.result(f"moved {names} from {table.name} to its partitions")
    table = observe(context, table.configured)
    for partition in table.lacking_keys:
        _add_missing(context, partition.name, [i for i in table.moved_keys if i.enforces])
    kept_keys.settle(context, table.name)


def _liftable(table: Table) -> list[Index]:
    """The moved indexes that the parent can have. A surrogate key stays on the partitions."""
    return [i for i in table.moved_keys if not key_limits.lacks_time(i, table.key.column)]


def _liftable_foreign_keys(context: Context, table: Table) -> list[KeptKey]:
    return [key for key in kept_keys.read(context.primary, table.name) if key.valid]


def move_up_statements(context: Context, table: Table) -> list[Sql]:
    """The work of `move_up` as one transaction, or its refusal."""
    references = _liftable_foreign_keys(context, table)
    if not table.moved_keys and not references:
        return []
    if away := [partition for partition in table.partitions if not partition.is_local]:
        raise ArchiverError(
            f"cannot put the keys back on {table.name}: {table.label(away[0].span)} is not local",
            hint="bring every partition home with `archiver restore` first",
        )
    forget = store.MOVED_KEYS.delete(parent=table.name)
    adopting = _adopting(context, table.name, _liftable(table), references)
    return [forget, *map(kept_keys.release, references), *adopting]


def _adopting(
    context: Context, parent: Name, indexes: Sequence[Index], references: Sequence[KeptKey]
) -> Iterator[Sql]:
    """Give a partitioned table indexes and foreign keys that its partitions have already."""
    yield from ddl.add_checks(
        parent, [Check(k.name, k.text, comment=k.comment) for k in references]
    )
    for name, index in zip(ddl.index_names(context.primary, parent, indexes), indexes, strict=True):
        yield from ddl.create_index(parent, index, name, partitioned=True)


def move_up(context: Context, table: Table) -> None:
    """Put the keys back on the parent. Its new indexes adopt those of the partitions."""
    table = _ungrouped(context, table)
    kept_keys.settle(context, table.name)
    if statements := move_up_statements(context, table):
        for partition in table.children:
            _add_missing(context, partition.name, table.moved_keys)
        _lift(context, table, _liftable(table), statements)
        context.report.result(f"put the keys back on {table.name}")
        for index in (i for i in table.moved_keys if i not in _liftable(table)):
            context.report.warning(
                f"{index.name} lacks {table.key.column}, so it stays on the partitions of"
                f" {table.name}; a partition that you make yourself needs it too"
            )


def finish_conversion(context: Context, table: Table, *, move_keys: bool) -> None:
    """Validate the foreign keys that the swap of `partition` has left on the partitions.

    Unless the table is bound for an archive, the parent then gets them.
    """
    kept_keys.settle(context, table.name)
    leaves = (move_keys or table.moved_keys) and prospect.destination(context, table.config)
    if leaves or table.archives:
        return
    if references := _liftable_foreign_keys(context, table):
        adopting = _adopting(context, table.name, (), references)
        statements = [*map(kept_keys.release, references), *adopting]
        _lift(context, _ungrouped(context, table), (), statements)


def _lift(context: Context, table: Table, indexes: Sequence[Index], statements: list[Sql]) -> None:
    """Run the statements that give the parent these indexes and its foreign keys."""
    doing = f"putting the keys back on {table.name}"
    references = _liftable_foreign_keys(context, table)
    referenced = kept_keys.referenced(context.primary, table.name)
    with groups.grouped(context, table) as few:
        for group in few.groups:
            locked = [group.name, *bounds_of_children(context.primary, group.name), *referenced]
            adopting = _adopting(context, group.name, [i.unnamed() for i in indexes], references)
            run_with_locks(context, doing, locked, *adopting)
        below = (partition.name for partition in (*few.groups, *table.children))
        run_with_locks(context, doing, [table.name, *below, *referenced], *statements)
    kept_keys.settle(context, table.name)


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
    return [p for p in table.children if not p.is_foreign]


def _drop(table: Name, index: Index) -> Sql:
    if index.constraint:
        return ddl.alter(table, "DROP CONSTRAINT {}", ident(index.name or ""))
    return sql("DROP INDEX {}", Name(table.schema, index.name or ""))
