"""Putting one relation in the place of another, under the parent's lock."""

from collections.abc import Iterator, Mapping

from archiver.catalog.definition import Definition, Index
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import Name, Sql, ident, sql
from archiver.journal.installation import SCHEMA
from archiver.schema import ddl, kept_keys
from archiver.tables.model import Bounds, Table

# A table up to this size is scanned in a few milliseconds.
SMALL_BYTES = 1 << 20


def staged_name(attempt: str) -> Name:
    """The table or foreign table that an attempt builds, to become the partition."""
    return Name(SCHEMA, f"new_{attempt}")


def staged_late_name(attempt: str) -> Name:
    """The local part that an attempt builds beside its foreign table, for a container."""
    return Name(SCHEMA, f"new_{attempt}_late")


def retired_name(attempt: str) -> Name:
    """What the former partition is called after an attempt's swap, until it is dropped."""
    return Name(SCHEMA, f"old_{attempt}")


def locked_with(table: Table, *partitions: Name) -> list[Name]:
    """What a change of partitions locks, in the order in which queries lock it."""
    parts = [part for p in table.partitions if p.name in partitions for part in p.parts]
    return [table.name, *partitions, *parts, *([table.default.name] if table.default else [])]


def is_small(session: Session, partition: Name) -> bool:
    """Whether ATTACH may scan it under the lock."""
    return bool(session.value(sql("SELECT pg_relation_size({})", partition.quoted)) <= SMALL_BYTES)


def spare_default(context: Context, table: Table, bound: str) -> None:
    """Prove now that the default partition has no row in a range, or ATTACH would under lock."""
    default = table.default
    if default and default.is_local and not is_small(context.primary, default.name):
        inside = Bounds.parse(bound).condition(table.key)
        prove_bounds(context, default.name, sql("NOT ({})", inside))


def prove_bounds(context: Context, partition: Name, condition: Sql) -> None:
    """Give a live partition a valid CHECK, scanning it without blocking anyone."""
    name = ident(ddl.BOUNDS)
    add = ddl.alter(partition, "ADD CONSTRAINT {} CHECK ({}) NOT VALID", name, condition)
    doing = f"adding a check to {partition}"
    run_with_locks(context, doing, [partition], ddl.drop_bounds(partition), add)
    reader = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, reader):
        reader.execute(ddl.alter(partition, "VALIDATE CONSTRAINT {}", name))


def drop_leftover_checks(context: Context, table: Table) -> None:
    """Remove the checks of `prove_bounds` that interrupted work has left."""
    for partition in table.children:
        if partition.has_bounds_check:
            doing = f"removing our check from {partition.name}"
            run_with_locks(context, doing, [partition.name], ddl.drop_bounds(partition.name))


def retire(outgoing: Definition, retired: Name, attempt: str) -> Iterator[Sql]:
    """Rename a table to `retired`, and its indexes too, so that their names are free.

    It loses its grants, which would outlive a REVOKE on the table that replaces it, and its
    foreign keys, by which its rows would go on holding the referenced ones.
    """
    schema = outgoing.name.schema
    yield kept_keys.drop_real(outgoing.name)
    if outgoing.grants:
        yield ddl.revoke_all(outgoing.name)
    for n, index in enumerate(outgoing.indexes):
        yield from ddl.rename(Name(schema, index.name or ""), Name(schema, f"old_{attempt}_{n}"))
    yield from ddl.rename(outgoing.name, Name(schema, retired.name))
    yield from ddl.rename(Name(schema, retired.name), retired)


def write_protect(retired: Name) -> Sql:
    """Make a write that was waiting for a retired table fail, rather than be lost with it."""
    return sql(
        "CREATE TRIGGER archiver_read_only BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE"
        " ON {} EXECUTE FUNCTION archiver.refuse_write()",
        retired,
    )


def install(
    session: Session,
    table: Table,
    staged: Name,
    like: Definition,
    indexes: Mapping[str, Index] | None,
    replacing: tuple[Index, ...] = (),
    *,
    under: Name | None = None,
) -> list[Sql]:
    """Make a staged relation the partition `like`. `indexes` is None for a foreign table.

    The name is handed over too, or a write queued on it would land in the detached table.
    `under` is the container, if it is to be a part of one.
    """
    name, schema = like.name, like.name.schema
    statements = list(ddl.rename(staged, name))
    final_names = ddl.index_names(session, name, (indexes or {}).values(), replacing)
    for built, final in zip(indexes or {}, final_names, strict=True):
        statements += ddl.rename(Name(schema, built), Name(schema, final))
    statements += ddl.copy_attributes(name, like, "FOREIGN TABLE" if indexes is None else "TABLE")
    statements.append(ddl.attach(under or table.name, name, like.bound or ""))
    if indexes is not None:
        statements += [ddl.drop_bounds(name), kept_keys.give_real(table.name, name)]
    if table.default and table.default.is_local:
        statements.append(ddl.drop_bounds(table.default.name))
    return [*statements, *ddl.copy_triggers(like)]
