"""Unique keys without a btree over the bulk of the rows: a trigger looks there instead."""

from archiver.archive.layouts.base import TableSpec
from archiver.catalog.definition import Index
from archiver.db.sql import Sql, all_of, ident, idents, load, sql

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


def guard(spec: TableSpec, key: Index, name: str, bulk_rows: Sql) -> Sql:
    """PL/pgSQL that refuses NEW if its key is among `bulk_rows`, a FROM item called t."""
    return load(
        "layouts/key_guard",
        new_key=idents(key.columns, "new"),
        old_key=idents(key.columns, "old"),
        bulk_rows=bulk_rows,
        match=all_of(sql("t.{c} = new.{c}", c=ident(column)) for column in key.columns),
        skipping=SKIPPING,
        name=key.name or name,
        columns=", ".join(column.known_as for column in spec.columns(key.columns)),
    )
