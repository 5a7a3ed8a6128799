"""Replacing a default partition with catch-alls, while the table is in use."""

from archiver.carve import periods, rewrite
from archiver.carve.cut import MAX_NEW_PARTITIONS, Cut, clear_of_rows, new_partitions
from archiver.db import PRIMARY, Context, Purpose
from archiver.db.locks import giving_way, require_lockable
from archiver.db.sql import join, raw, sql
from archiver.errors import ArchiverError
from archiver.periods import END
from archiver.relocate import cleanup
from archiver.schema import exchange, obstacles
from archiver.tables.model import ConfiguredTable, Partition, Table
from archiver.tables.observe import observe


def check(context: Context, table: Table, default: Partition) -> None:
    """Raise whatever `replace` would refuse."""
    session, reader = context.primary, context.session(PRIMARY, Purpose.READER)
    doing = f"replace {default.name}"
    if not default.is_local or default.subpartitioned:
        raise ArchiverError(f"cannot {doing}: it is not a plain table", hint="detach it yourself")
    obstacles.refuse(
        doing, obstacles.find(session, default.name, table.name, obstacles.WHEN_DETACHING)
    )
    ranges = [table.bounds_for(hole).condition(table.key) for hole in table.holes]
    query = "SELECT count(*) AS n, count(*) FILTER (WHERE NOT ({ranges})) AS homeless FROM {table}"
    with giving_way(context, reader):
        rows = reader.row(
            sql(query, ranges=join([*ranges, raw("false")], " OR "), table=default.name)
        )
    if rows.homeless:
        raise ArchiverError(
            f"cannot {doing}: {table.key.column} is NULL, or fits no range, in"
            f" {rows.homeless:,} of its rows",
            detail="Only a default partition can hold those. Nothing was changed.",
            hint="give them a time or delete them, or keep the default partition",
        )
    if rows.n and not exchange.is_small(session, default.name):
        obstacles.refuse(doing, rewrite.in_the_way(session, table, default))
    require_lockable(context, f"replacing {default.name}", exchange.locked_with(table))


def replace(context: Context, found: ConfiguredTable) -> None:
    """Cut catch-alls out of the default until nothing is left of it.

    Each cut leaves a whole table, so after an interruption this goes on where it stopped.
    """
    table = observe(context, found)
    for attempt in table.attempts:
        if attempt.state != "kept" and attempt.target.server is PRIMARY:
            cleanup.settle(context, table, attempt)
    while default := (table := observe(context, found)).default:
        holes = table.holes
        if holes and holes[-1].end == END:
            holes += clear_of_rows(context, table, default, holes.pop())
        new = new_partitions(context.primary, table, catch_all=holes[:MAX_NEW_PARTITIONS])
        kept = "DEFAULT" if len(holes) > len(new) else None
        periods.apply(context, Cut(table, default, new, kept), f"replacing {default.name}")
