"""Gathering partitions under a few intermediate parents, for the length of one change.

Dropping or adding a parent's key takes one transaction over all its partitions, in which each
DETACH and ATTACH reads the bounds of all the others. With hundreds that fits no lock budget, but
with a dozen groups it does. Partitions join and leave a group a few at a time. Every state in
between is a whole table, with all its keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from archiver.db import Context
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, Sql, ident, sql
from archiver.errors import ArchiverError
from archiver.schema import ddl, exchange
from archiver.tables.model import GROUP_PREFIX, Bounds, Partition, Table, outside
from archiver.tables.observe import bounds_of_children, observe

# Up to this many partitions are changed in one transaction as they are.
FEW = 32
GROUP_SIZE = 64
# A transaction moves so many partitions that it reads about this many bounds.
BOUNDS_PER_STEP = 5000


@contextmanager
def grouped(context: Context, table: Table, *, prove: bool = False) -> Iterator[Table]:
    """The table with few children, until the block ends.

    With `prove`, or if it needs groups, each local child can be attached again without a scan.
    """
    runs = _runs(table) if len(table.children) > FEW else []
    try:
        if prove or runs:
            _prove_children(context, table)
        for n, run in enumerate(runs):
            _gather(context, table, run, n)
        yield observe(context, table.configured)
    except BaseException:
        context.reset()
        with suppress(ArchiverError):
            dissolve(context, observe(context, table.configured))
        raise
    dissolve(context, observe(context, table.configured))


def members(context: Context, table: Table) -> list[Name]:
    """The partitions that are in groups."""
    return [name for p in table.groups for name in bounds_of_children(context.primary, p.name)]


def dissolve(context: Context, table: Table) -> None:
    """Make the members of every group partitions of the table again, and remove our checks."""
    if table.groups:
        size = _step_size(len(table.children) + len(members(context, table)))
        for group in table.groups:
            exchange.spare_default(context, table, group.bound)
            _scatter(context, table, group.name, size)
        table = observe(context, table.configured)
    exchange.drop_leftover_checks(context, table)


def _runs(table: Table) -> list[list[Partition]]:
    """Neighbours that can share a group. Its range must take no rows from the default."""
    runs: list[list[Partition]] = [[]]
    for partition in sorted((*table.partitions, *table.catch_alls), key=lambda p: p.span):
        run, can_join = runs[-1], not partition.is_foreign
        apart = table.default and run and run[-1].span.end != partition.span.start
        if apart or not can_join or len(run) == GROUP_SIZE:
            runs.append([])
        if can_join:
            runs[-1].append(partition)
    return [run for run in runs if len(run) > 1]


def _prove_children(context: Context, table: Table) -> None:
    ranges = [Bounds.parse(p.bound) for p in (*table.partitions, *table.catch_alls)]
    for partition in table.children:
        if partition is table.default:
            condition = outside(ranges, table.key)
        else:
            condition = Bounds.parse(partition.bound).condition(table.key)
        if not partition.is_foreign:
            exchange.prove_bounds(context, partition.name, condition)


def _step_size(partitions: int) -> int:
    return min(max(BOUNDS_PER_STEP // partitions, 1), 16)


def _bound(first: str, last: str) -> str:
    return Bounds(Bounds.parse(first).lower, Bounds.parse(last).upper).clause()


def _gather(context: Context, table: Table, run: Sequence[Partition], number: int) -> None:
    parent, size = table.parent, _step_size(len(table.children))
    group = Name(parent.name.schema, f"{GROUP_PREFIX}{parent.oid}_{number}")
    create = [
        *ddl.create_table(group, parent, partition_by=table.key.column),
        *ddl.add_checks(group, parent.checks),
        ddl.alter(group, "OWNER TO {}", ident(parent.owner)),
    ]
    for done in range(0, len(run), size):
        joining = run[done : done + size]
        statements = [ddl.detach(table.name, group)] if done else create
        for partition in joining:
            statements.append(ddl.detach(table.name, partition.name))
            statements.append(ddl.attach(group, partition.name, partition.bound))
        statements.append(ddl.attach(table.name, group, _bound(run[0].bound, joining[-1].bound)))
        locked = exchange.locked_with(table, group, *(p.name for p in run[: done + size]))
        run_with_locks(context, f"grouping the partitions of {table.name}", locked, *statements)


def _scatter(context: Context, table: Table, group: Name, size: int) -> None:
    bounds = bounds_of_children(context.primary, group)
    left = sorted(bounds, key=lambda name: table.span(bounds[name]))
    while True:
        locked = exchange.locked_with(table, group, *left)
        leaving, left = left[:size], left[size:]
        statements: list[Sql] = [ddl.detach(table.name, group)]
        for name in leaving:
            again = ddl.attach(table.name, name, bounds[name])
            statements += [ddl.detach(group, name), again, ddl.drop_bounds(name)]
        if left:
            rest = _bound(bounds[left[0]], bounds[left[-1]])
            statements.append(ddl.attach(table.name, group, rest))
        else:
            statements.append(sql("DROP TABLE {}", group))
        run_with_locks(context, f"ungrouping the partitions of {table.name}", locked, *statements)
        if not left:
            return
