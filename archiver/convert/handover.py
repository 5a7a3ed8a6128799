"""The statements that put the partitioned table in the place of the plain one."""

from collections.abc import Iterator

from archiver.archive.following import track
from archiver.catalog.definition import describe
from archiver.convert import views
from archiver.convert.plan import Plan
from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, load, raw, sql
from archiver.journal import store
from archiver.journal.log import Log
from archiver.journal.records import MovedKeys
from archiver.schema import ddl, exchange, foreign_keys, kept_keys
from archiver.schema.exchange import staged_name
from archiver.tables.observe import bounds_of_children, column_names


def statements(session: Session, plan: Plan, conversion: str, kept: Name) -> Iterator[Sql]:
    source, parent = plan.source, staged_name(conversion)
    name = source.name
    yield Log.of_attempt(conversion).detach(name)
    if plan.foreign_keys:
        # The copy lags, so it could have none until now. A parent cannot have them NOT VALID.
        yield kept_keys.keep(parent, name)
        for partition in bounds_of_children(session, parent):
            yield from foreign_keys.add_unchecked(plan.foreign_keys, partition)
    yield from exchange.retire(source, kept, conversion)
    yield from ddl.rename(parent, name)
    for n, index in enumerate(plan.parent_indexes):
        yield from ddl.rename(
            Name(name.schema, f"{parent.name}_{n}"), Name(name.schema, index.name or "")
        )
    yield from ddl.add_checks(name, [check for check in source.checks if not check.valid])
    yield from ddl.copy_attributes(name, source)
    yield from ddl.copy_triggers(source)
    yield from _sequences(session, name, kept, conversion)
    yield from views.repoint(plan.views)
    if plan.moved:
        yield track(name)
        moved = MovedKeys(plan.moved, column_names(session, parent))
        yield store.MOVED_KEYS.insert(parent=name, keys=moved)
    yield store.CONVERSIONS.delete(id=conversion)


def _sequences(session: Session, table: Name, kept: Name, conversion: str) -> Iterator[Sql]:
    for n, found in enumerate(session.rows(load("convert/sequences", table=table.quoted))):
        sequence = Name(found.schema, found.name)
        if not found.identity:
            column = ident(table.schema, table.name, found.column)
            yield sql("ALTER SEQUENCE {} OWNED BY {}", sequence, column)
            continue
        # An identity cannot change tables, so its twin takes over the name and the position.
        old = Name(found.schema, f"archiver_{conversion}_{n}")
        yield from ddl.rename(sequence, old)
        yield ddl.alter(
            table,
            "ALTER {column} ADD GENERATED {how} AS IDENTITY (SEQUENCE NAME {sequence} {options})",
            column=ident(found.column),
            how=raw("ALWAYS" if found.identity == "a" else "BY DEFAULT"),
            sequence=sequence,
            options=raw(found.options),
        )
        # As a PL/pgSQL statement, since all of these run in one block.
        position = "PERFORM setval({new}, last_value, is_called) FROM {old}"
        yield sql(position, new=sequence.quoted, old=old)
        yield from ddl.grant(sequence, describe(session, sequence))
        yield ddl.alter(kept, "ALTER {} DROP IDENTITY", ident(found.column))
