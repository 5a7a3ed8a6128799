"""Statements that make a relation look like a Definition."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from archiver.catalog.definition import Check, Column, Definition, Grant, Index, exists
from archiver.db import Session
from archiver.db.sql import Name, Sql, derived, ident, idents, join, load, raw, sql, when
from archiver.journal.installation import SCHEMA

# The CHECK that tells ATTACH PARTITION that it need not scan.
BOUNDS = "archiver_bounds"

_STORAGE = {"p": "PLAIN", "e": "EXTERNAL", "m": "MAIN", "x": "EXTENDED"}
_COMPRESSION = {"p": "pglz", "l": "lz4"}
_TRIGGER_STATE = {"D": "DISABLE", "A": "ENABLE ALWAYS", "R": "ENABLE REPLICA"}
_IDENTITY = {"f": "FULL", "n": "NOTHING"}


def alter(table: Name, template: str, /, *parts: object, **named: object) -> Sql:
    """ALTER TABLE with a template, which is filled in as `sql` does."""
    return sql("ALTER TABLE {} {}", table, sql(template, *parts, **named))


def typed(column: Column) -> Sql:
    """A column's name, type and collation."""
    return join([ident(column.name), raw(column.type), column.collate], " ")


def cast_as(column: Column, value: Sql) -> Sql:
    """For a select list: a value with the type, collation and name of a column."""
    cast = sql("({})::{}", value, raw(column.type))
    return join([cast, column.collate, raw("AS"), ident(column.name)], " ")


def column_list(columns: Iterable[Column], *, defaults: bool, foreign: bool = False) -> Sql:
    """The column definitions of CREATE TABLE or, with `foreign`, of CREATE FOREIGN TABLE."""

    def one(column: Column) -> Sql:
        parts = [
            ident(column.name),
            raw(column.type),
            when(foreign and column.remote, "OPTIONS (column_name {})", column.remote),
            column.collate,
        ]
        if column.not_null_name:
            parts.append(sql("CONSTRAINT {}", ident(column.not_null_name)))
        parts.append(when(column.not_null, "NOT NULL"))
        if column.generated:
            kind = "VIRTUAL" if column.virtual else "STORED"
            parts.append(raw(f"GENERATED ALWAYS AS ({column.generated}) {kind}"))
        elif defaults and column.default:
            parts.append(raw(f"DEFAULT ({column.default})"))
        return join(parts, " ")

    return join(map(one, columns))


def create_table(table: Name, like: Definition, partition_by: str | None = None) -> list[Sql]:
    """An empty table with the columns and storage of `like`, and no privileges for others."""
    options = () if partition_by else like.options
    statements = [
        sql(
            "CREATE {unlogged} TABLE {table} ({columns}) {partitioning} {options} {tablespace}",
            unlogged=when(like.unlogged, "UNLOGGED"),
            table=table,
            columns=column_list(like.columns, defaults=True),
            partitioning=when(partition_by, "PARTITION BY RANGE ({})", ident(partition_by or "")),
            options=when(options, "WITH ({})", option_list(options)),
            tablespace=when(like.tablespace, "TABLESPACE {}", ident(like.tablespace or "")),
        ),
        revoke_all(table),
    ]
    if table.schema == SCHEMA:  # or the owner's pg_dump would fail until it is handed over
        statements.append(sql("GRANT SELECT ON {} TO {}", table, ident(like.owner)))
    for column in like.columns:
        if column.storage:
            statements.append(
                _alter_column(table, column, raw(f"STORAGE {_STORAGE[column.storage]}"))
            )
        if column.compression:
            method = _COMPRESSION[column.compression]
            statements.append(_alter_column(table, column, raw(f"COMPRESSION {method}")))
    return statements


def copy_rows(into: Name, rows: Name | Sql, columns: Iterable[Column]) -> Sql:
    """Insert the rows of a table or a FROM item. Generated columns are computed again."""
    names = idents(column.name for column in columns if not column.generated)
    return sql("INSERT INTO {} ({c}) SELECT {c} FROM {}", into, rows, c=names)


def revoke_all(table: Name, routines: str = SCHEMA) -> Sql:
    """Leave a relation to its owner alone, whatever has been granted, by default or by hand."""
    return sql("CALL {}.revoke_all({})", ident(routines), table.quoted)


def add_checks(table: Name, checks: Iterable[Check]) -> Iterator[Sql]:
    for check in checks:
        name = ident(check.name)
        yield alter(table, "ADD CONSTRAINT {} {}", name, raw(check.text))
        yield from _comment(sql("CONSTRAINT {} ON {}", name, table), check.comment)


def drop_bounds(table: Name) -> Sql:
    return alter(table, "DROP CONSTRAINT IF EXISTS {}", ident(BOUNDS))


def attach(parent: Name, partition: Name, bound: str) -> Sql:
    return alter(parent, "ATTACH PARTITION {} {}", partition, raw(bound))


def detach(parent: Name, partition: Name) -> Sql:
    return alter(parent, "DETACH PARTITION {}", partition)


def rename(relation: Name, to: Name) -> Iterator[Sql]:
    """Rename a table, foreign table or index. `relation` must have a name that is free in both."""
    if relation.schema != to.schema:
        yield alter(relation, "SET SCHEMA {}", ident(to.schema))
    if relation.name != to.name:
        yield alter(Name(to.schema, relation.name), "RENAME TO {}", ident(to.name))


def create_index(
    table: Name, index: Index, name: str, *, partitioned: bool = False
) -> Iterator[Sql]:
    """Build an index with its constraint, comments and roles. Run these in a transaction."""
    if index.tablespace:
        yield sql("SET LOCAL default_tablespace = {}", index.tablespace)
    if index.constraint and (partitioned or index.is_exclusion):
        yield alter(table, "ADD CONSTRAINT {} {}", ident(name), raw(index.constraint))
    else:
        yield build_index(table, index, name)
        yield from promote_index(table, index, name)
    if index.tablespace:
        yield raw("SET LOCAL default_tablespace = ''")
    yield from _comment(sql("INDEX {}", Name(table.schema, name)), index.comment)
    constraint = sql("CONSTRAINT {} ON {}", ident(name), table)
    yield from _comment(constraint, index.constraint_comment)
    if index.replica_identity:
        yield alter(table, "REPLICA IDENTITY USING INDEX {}", ident(name))
    if index.cluster_on and not partitioned:
        yield alter(table, "CLUSTER ON {}", ident(name))


def build_index(table: Name, index: Index, name: str, *, concurrently: bool = False) -> Sql:
    """Only the CREATE INDEX."""
    return sql(
        "CREATE {unique} INDEX {concurrently} {name} ON {table} {text}",
        unique=when(index.unique, "UNIQUE"),
        concurrently=when(concurrently, "CONCURRENTLY"),
        name=ident(name),
        table=table,
        text=raw(index.text),
    )


def promote_index(table: Name, index: Index, name: str) -> Iterator[Sql]:
    """Make a built index the constraint that it is meant to be, if any."""
    if index.constraint:
        yield alter(
            table,
            "ADD CONSTRAINT {name} {kind} USING INDEX {name} {timing}",
            name=ident(name),
            kind=raw("PRIMARY KEY" if index.is_primary_key else "UNIQUE"),
            timing=raw(index.constraint.rpartition(")")[2]),
        )


def free_name(
    session: Session,
    table: Name,
    suffix: str,
    taken: Sequence[str] = (),
    freed: Sequence[str | None] = (),
) -> str:
    """A name derived from a table's that no relation or type in its schema has, or keeps."""
    first = 0
    while True:
        names = [derived(table.name, f"{suffix}{n or ''}") for n in range(first, first * 2 + 4)]
        used = session.column(load("schema/names_in_use", schema=table.schema, names=names))
        unavailable = {*taken, *(name for name in used if name not in freed)}
        if free := [name for name in names if name not in unavailable]:
            return free[0]
        first += len(names)


def index_names(
    session: Session, table: Name, indexes: Iterable[Index], replacing: Iterable[Index] = ()
) -> list[str]:
    """The indexes' own names where those are free, else names as PostgreSQL would choose them."""
    freed = [index.name for index in replacing]
    indexes, names = list(indexes), list[str]()
    own = [index.name for index in indexes if index.name]
    for index in indexes:
        if index.name and (
            index.name in freed or not exists(session, Name(table.schema, index.name))
        ):
            names.append(index.name)
        else:
            kind = "key" if index.unique else "brin" if index.method == "brin" else "idx"
            described = derived("_".join(("", *index.columns)), f"_{kind}", limit=30)
            suffix = "_pkey" if index.is_primary_key else described
            names.append(free_name(session, table, suffix, [*names, *own], freed))
    return names


def copy_attributes(table: Name, like: Definition, kind: str = "TABLE") -> Iterator[Sql]:
    """Give a relation the owner, privileges, row security, comments and tuning of `like`."""
    yield alter(table, "OWNER TO {}", ident(like.owner))
    yield from grant(table, like)
    yield from _comment(sql("{} {}", raw(kind), table), like.comment)
    for column in like.columns:
        name = ident(table.schema, table.name, column.name)
        yield from _comment(sql("COLUMN {}", name), column.comment)
        if column.statistics is not None:
            yield _alter_column(table, column, sql("STATISTICS {}", column.statistics))
        if column.options:
            yield _alter_column(table, column, sql("({})", option_list(column.options)))
    if kind == "TABLE" and like.replica_identity in _IDENTITY:
        yield alter(table, f"REPLICA IDENTITY {_IDENTITY[like.replica_identity]}")
    if like.row_security:
        yield alter(table, "ENABLE ROW LEVEL SECURITY")
    if like.forced_row_security:
        yield alter(table, "FORCE ROW LEVEL SECURITY")
    for policy in like.policies:
        named = sql("POLICY {} ON {}", ident(policy.name), table)
        yield sql("CREATE {} {}", named, raw(policy.text))
        yield from _comment(named, policy.comment)


def grant(relation: Name, like: Definition) -> Iterator[Sql]:
    """Give a relation exactly the privileges of `like`."""

    def privilege(item: Grant) -> Sql:
        column = when(item.column, " ({})", ident(item.column or ""))
        return join([raw(item.privilege), column], "")

    if like.has_acl:
        yield sql("REVOKE ALL ON {} FROM {}", relation, ident(like.owner))
    for (grantee, grantable), items in groupby(like.grants, lambda g: (g.grantee, g.grantable)):
        yield sql(
            "GRANT {privileges} ON {on} TO {grantee} {option}",
            privileges=join(map(privilege, items)),
            on=relation,
            grantee=ident(grantee) if grantee else raw("PUBLIC"),
            option=when(grantable, "WITH GRANT OPTION"),
        )


def copy_triggers(like: Definition) -> Iterator[Sql]:
    """Put the triggers of `like` on the relation that has taken over its name."""
    for trigger in like.triggers:
        name = ident(trigger.name)
        if not trigger.inherited:
            yield raw(trigger.text)
        if state := _TRIGGER_STATE.get(trigger.enabled):
            yield alter(like.name, f"{state} TRIGGER {{name}}", name=name)
        yield from _comment(sql("TRIGGER {} ON {}", name, like.name), trigger.comment)


def _alter_column(table: Name, column: Column, setting: Sql) -> Sql:
    return alter(table, "ALTER {} SET {}", ident(column.name), setting)


def _comment(on: Sql, comment: str | None) -> Iterator[Sql]:
    if comment is not None:
        yield sql("COMMENT ON {} IS {}", on, comment)


def option_list(options: Iterable[str]) -> Sql:
    """The inside of WITH (...), from the catalog's `key=value` texts."""
    pairs = (option.split("=", 1) for option in options)
    return join(sql("{} = {}", ident(*key.split(".")), value) for key, value in pairs)
