"""Finding out, before a table's keys are moved, whether it could then be archived."""

from collections.abc import Collection

from archiver.catalog.definition import Definition
from archiver.config import TableConfig
from archiver.db import Context, ServerId, Session
from archiver.errors import ArchiverError
from archiver.periods import Calendar
from archiver.relocate.job import Request
from archiver.relocate.preflight import obstacle_kinds, preflight
from archiver.schema import kept_keys, key_limits, obstacles
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Bounds, ConfiguredTable, Partition, Table
from archiver.tables.observe import column_names

_MOVED = frozenset({Obstacle.PARENT_KEY, Obstacle.PARENT_FOREIGN_KEY})
# What a plain table passes on to the parent, and not to its partitions.
_CARRIED = _MOVED | {Obstacle.VIEW, Obstacle.OWN_SEQUENCE, Obstacle.OWN_ROW_SECURITY}


def destination(context: Context, config: TableConfig) -> str | None:
    """The archive that a table is meant for, if any; with several and no choice, the first."""
    if key_limits.stays_in_tablespace(config):
        return None
    return config.archive or next(iter(context.config.archives), None)


def require_archivable(context: Context, table: Table) -> None:
    """Raise what `move` would refuse in any partition, were the keys off the parent."""
    local = [p for p in table.partitions if p.is_local and not p.subpartitioned]
    if not local or not (request := _request(context, table, local[0])):
        return
    kinds = obstacle_kinds(table, request) - _MOVED
    for partition in local[1:]:
        in_the_way = obstacles.find(context.primary, partition.name, table.name, kinds)
        in_the_way += kept_keys.refusals(context.primary, partition.name)
        obstacles.refuse(f"{request.verb} {table.label(partition.span)}", in_the_way)
    _rehearse(context, table, local[0], _MOVED)


def require_archivable_once_partitioned(
    context: Context, found: ConfiguredTable, source: Definition, calendar: Calendar
) -> None:
    """The same for a plain table, which plays both the parent and its present partition."""
    span = calendar.period_at(calendar.now(context.now))
    partition = Partition(source.name, Bounds.of(span, calendar.key).clause(), span)
    names = column_names(context.primary, source.name)
    table = Table(found, source, calendar, (partition,), column_names=names)
    _rehearse(context, table, partition, _CARRIED)


def obstacles_left(
    session: Session,
    table: Table,
    partition: Partition,
    to: ServerId,
    ignoring: Collection[Obstacle] = (),
) -> list[ArchiverError]:
    """Those that a relocation would meet once the table is partitioned and its keys are moved.

    It reads only the primary's catalog. A plain table is its own partition.
    """
    is_plain = partition.name == table.name
    kinds = obstacle_kinds(table, Request("", partition.span, to)).difference(ignoring)
    kinds -= _CARRIED if is_plain else _MOVED
    return obstacles.find(session, partition.name, None if is_plain else table.name, kinds)


def _request(context: Context, table: Table, partition: Partition) -> Request | None:
    archive, layout = destination(context, table.config), table.config.layout or "rows"
    verb = "move the keys, as it would still be impossible to archive"
    return Request(verb, partition.span, archive, layout) if archive else None


def _rehearse(
    context: Context, table: Table, partition: Partition, ignoring: Collection[Obstacle]
) -> None:
    if request := _request(context, table, partition):
        preflight(context, table, request, ignoring)
