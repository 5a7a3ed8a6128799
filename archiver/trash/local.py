"""A local partition in the trash: bare rows in our schema, which no migration reaches."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from archiver.archive.following import track
from archiver.catalog.definition import describe
from archiver.db import Context, Session
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, Sql, ident, join, load, raw, sql
from archiver.errors import ArchiverError
from archiver.journal import store
from archiver.journal.records import SavedDefinition, TrashedTable
from archiver.schema import ddl
from archiver.tables.model import Partition, Table


def discard(session: Session, table: Table, partition: Partition, until: datetime) -> Iterator[Sql]:
    """The statements that take a partition out of its parent and into the trash."""
    like, name = describe(session, partition.name), partition.name
    inherited = {check.name for check in table.parent.checks}
    own = replace(
        like,
        checks=tuple(check for check in like.checks if check.name not in inherited),
        triggers=tuple(trigger for trigger in like.triggers if not trigger.inherited),
    )
    trashed = TrashedTable(store.new_id(), partition.bound, until)
    tree = sql("SELECT relid::text FROM pg_partition_tree({}::regclass)", name.quoted)
    yield track(table.name)
    yield ddl.detach(table.name, name)
    yield from (sql("CALL archiver.revoke_all({})", part) for part in session.column(tree))
    yield sql(
        "DO {}", load("trash/strip", table=name.quoted, name=trashed.relation.name).as_string()
    )
    yield store.TRASH.insert(
        id=trashed.id,
        parent=table.name,
        bound=trashed.bound,
        home=SavedDefinition(own, table.column_names),
        witnesses=[row.witness for row in _witnesses(session, table.name)],
        purge_at=until,
    )


def purge(context: Context, trashed: TrashedTable) -> None:
    name = trashed.relation
    run_with_locks(context, f"dropping {name}", [name], *removal(trashed))


def removal(trashed: TrashedTable) -> list[Sql]:
    return [sql("DROP TABLE {}", trashed.relation), store.TRASH.delete(id=trashed.id)]


def saved(session: Session, trashed: TrashedTable) -> SavedDefinition:
    """The partition that it was, with only those checks and triggers that were its own."""
    found = store.TRASH.document(session, SavedDefinition, "home", id=trashed.id)
    assert found is not None
    return found


def rows_now(session: Session, table: Table, trashed: TrashedTable) -> Sql:
    """A FROM item with the rows as the parent's migrations since would have left them.

    It lacks the generated columns. Raises if a value cannot be known.
    """
    values, doubts = values_now(session, table, trashed)
    if doubts:
        raise ArchiverError(
            f"cannot put {table.label(table.span(trashed.bound))} back: {doubts[0]}",
            detail=f"Its rows are in {trashed.relation}, as they were when it was dropped.",
            hint=f"insert them into {table.name} with the right values, and drop that table",
        )
    return sql("(SELECT {} FROM {}) AS archiver_rows", join(values), trashed.relation)


def with_generated(table: Table, rows: Sql) -> Sql:
    """A FROM item with the parent's generated columns added. The cast rounds as storing would."""
    values = [ddl.cast_as(c, raw(c.generated)) for c in table.parent.columns if c.generated]
    return sql("(SELECT {} FROM {}) AS archiver_rows", join([raw("*"), *values]), rows)


def values_now(
    session: Session, table: Table, trashed: TrashedTable
) -> tuple[list[Sql], list[str]]:
    """The select list of `rows_now` as far as it can be known, and why the rest cannot."""
    names = saved(session, trashed).names.now(table.column_names)
    stored = {new: old for old, new in names.items()}
    initial = dict(session.rows(load("trash/initial_values", parent=table.name.quoted)))
    query = sql("SELECT unnest(witnesses) FROM archiver.trash WHERE id = {}", trashed.id)
    then = set(session.column(query))
    vouched = {row.vouches_for for row in _witnesses(session, table.name) if row.witness in then}
    values, doubts = [], []
    for column in (column for column in table.parent.columns if not column.generated):
        name = column.name
        if name not in stored and name not in initial:
            doubts.append(f"nothing shows what its rows would have in the new column {name}")
        elif not vouched & {name, None}:
            doubts.append(f"an ALTER TABLE may have changed the values of {name} meanwhile")
        else:
            old = ident(stored[name]) if name in stored else sql("{}", initial[name])
            values.append(ddl.cast_as(column, old))
    return values, doubts


def _witnesses(session: Session, parent: Name) -> list[Any]:
    return session.rows(load("trash/witnesses", parent=parent.quoted))
