"""An archived partition that is divided by id, so that a lookup by id can pass its archive by.

    history_y2018m01                the container, with the partition's name, grants and triggers
     ├─ history_y2018m01_archived   the foreign table, for the range of ids that the archive has
     └─ history_y2018m01_late       a local default partition, for all other ids

The functions here also take a partition that is a plain foreign table.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from archiver.catalog.definition import Definition, Index
from archiver.db import Context, Session
from archiver.db.sql import Name, Sql, ident, sql
from archiver.errors import ArchiverError
from archiver.schema import ddl, exchange, obstacles
from archiver.schema.id_ranges import IdRange
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Bounds, Partition, Table


def late_part(local: Definition) -> Definition:
    """The local part for a partition, given as a local table. It has the same indexes."""
    indexes = tuple(index.unnamed() for index in local.indexes)
    return replace(_part(local), unlogged=False, indexes=indexes)


def _part(like: Definition) -> Definition:
    """Without all that only the container is to have."""
    return replace(
        like,
        comment=None,
        has_acl=False,
        grants=(),
        triggers=(),
        row_security=False,
        forced_row_security=False,
        policies=(),
    )


def spare_late_part(late: Name, table: Table, bound: str, ids: IdRange) -> list[Sql]:
    """For a new local part: the CHECK with which it is attached without a scan."""
    inside = Bounds.parse(bound).condition(table.key)
    check = "ADD CONSTRAINT {} CHECK ({} AND {})"
    return [ddl.drop_bounds(late), ddl.alter(late, check, ident(ddl.BOUNDS), inside, ids.outside)]


def install(
    session: Session,
    table: Table,
    like: Definition,
    ids: IdRange,
    *,
    foreign: Name,
    late: Name,
    late_like: Definition,
    indexes: Mapping[str, Index],
    replacing: tuple[Index, ...],
) -> list[Sql]:
    """Make the partition `like` a container of the staged tables `foreign` and `late`.

    `indexes` are those of `late`, and `replacing` those whose names will be free by then.
    """
    name, present = like.name, table.find(table.span(like.bound or ""))
    freed = [part.name for part in present.parts] if present else []

    def part(of: Definition, suffix: str, bound: str) -> Definition:
        free = ddl.free_name(session, name, suffix, freed=freed)
        return replace(_part(of), name=Name(name.schema, free), bound=bound)

    foreign_like = part(like, "_archived", ids.bounds.clause())
    late_like = part(late_like, "_late", "DEFAULT")
    container = replace(like, unlogged=False, tablespace=None, replica_identity="d")
    # From the top down: only the table that is attached takes on the parent's identity column.
    return [
        *ddl.create_table(name, container, partition_by=ids.column),
        *ddl.add_checks(name, like.checks),
        *ddl.copy_attributes(name, container),
        ddl.attach(table.name, name, like.bound or ""),
        *exchange.install(session, table, foreign, foreign_like, None, under=name),
        *exchange.install(session, table, late, late_like, indexes, replacing, under=name),
        *ddl.copy_triggers(like),
        sql("CALL archiver.give_spanning_triggers({})", name.quoted),
    ]


def detach(table: Table, partition: Partition) -> list[Sql]:
    """Take a partition off its parent, and a container apart. This locks even a foreign table."""
    parts = (ddl.detach(partition.name, part) for part in partition.parts)
    return [ddl.detach(table.name, partition.name), *parts]


def drop(partition: Partition) -> Iterator[Sql]:
    """After `detach`: drop all of an archived partition but its local part."""
    yield sql("DROP FOREIGN TABLE {}", partition.foreign_table)
    if partition.parts:
        yield sql("CALL archiver.drop_container({})", partition.name.quoted)


def promote_late_part(
    context: Context, table: Table, partition: Partition, like: Definition
) -> list[Sql]:
    """The statements that, after `drop`, make a container's local part the partition `like`."""
    late = partition.late
    assert late is not None
    if not exchange.is_small(context.primary, late):
        exchange.prove_bounds(context, late, Bounds.parse(partition.bound).condition(table.key))
    return exchange.install(context.primary, table, late, like, {})


def in_the_way(
    session: Session, table: Table, partition: Partition, kinds: Collection[Obstacle]
) -> Iterator[ArchiverError]:
    """The obstacles of these kinds that a partition has, and those of its parts."""
    if partition.parts and partition.subpartitioned:
        yield ArchiverError(
            f"{partition.name} no longer has just the partitions that it was archived with",
            hint=f"leave it only {partition.foreign_table} and one plain default partition",
        )
    yield from obstacles.find(session, partition.name, table.name, kinds)
    for part in partition.parts:
        yield from obstacles.find(session, part, partition.name, kinds)
