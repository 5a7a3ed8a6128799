"""Unique keys without a btree over the bulk of the rows: a trigger looks there instead."""

from archiver.archive.layouts.base import TableSpec
from archiver.catalog.definition import Index
from archiver.db.sql import Name, Sql, all_of, ident, idents, join, load, sql

# postgres_fdw passes ON CONFLICT DO NOTHING on, but a trigger can see it only in the text.
SKIPPING = sql(
    "TG_OP = 'INSERT' AND current_query() ~ {}", r"\) ON CONFLICT DO NOTHING( RETURNING |$)"
)


def can_look_up(spec: TableSpec, key: Index) -> bool:
    """Whether the sort order leads straight to the rows that could have a given key."""
    columns = spec.columns(key.columns)
    return (
        key.unique
        and key.plain
        and {*spec.series, spec.key.column} <= set(key.columns)
        and all(column.comparable and not column.generated for column in columns)
    )


def guard(key: Index, name: str, bulk_rows: Sql) -> Sql:
    """PL/pgSQL that refuses NEW if its key is among `bulk_rows`, a FROM item called t."""
    return load(
        "layouts/key_guard",
        new_key=idents(key.columns, "new"),
        old_key=idents(key.columns, "old"),
        bulk_rows=bulk_rows,
        match=all_of(sql("t.{c} = new.{c}", c=ident(column)) for column in key.columns),
        skipping=SKIPPING,
        name=name,
        columns=", ".join(key.columns),
    )


def trigger_function(name: Name, *body: Sql) -> Sql:
    """The statement that makes a PL/pgSQL trigger function, which runs as our role."""
    return load("layouts/trigger_function", name=name, body=join(body, "\n").as_string())
