"""Telling a surrogate key, whose values are made up, from a natural one.

A column's default shows that the server makes them. Where an ORM does, the column has none, so a
primary key is also judged by its type, by the sequences beside it and by the shape of its values.
"""

import re

from psycopg import errors

from archiver.catalog.definition import Column, Definition, Index
from archiver.db import DatabaseError, Session
from archiver.db.sql import ident, load, sql

SAMPLE_ROWS = 100

_RANDOM_ID = re.compile(
    r"""(?i: [0-9a-f]{8} - [0-9a-f]{4} - [147][0-9a-f]{3} - [89ab][0-9a-f]{3} - [0-9a-f]{12} )
      | c[0-9a-z]{24}                     # a cuid, as Prisma makes
      | (?i: 0[0-9a-hjkmnp-tv-z]{25} )    # a ULID, as Laravel makes
    """,
    re.VERBOSE,
)
# From these, Hibernate and JHipster number all tables.
_SHARED_SEQUENCES = ("hibernate_sequence", "sequence_generator")


def is_surrogate(session: Session, table: Definition, key: Index) -> bool:
    """Whether a key is unique by the way in which its values are made, enforced or not."""
    if key.is_exclusion:
        return False
    columns = [table.column(name) for name in key.columns]
    if any(column.generates_ids for column in columns):
        return True
    if not key.is_primary_key or len(columns) > 1:
        return False
    [column] = columns
    if column.base in ("int4", "int8"):
        return _has_sequence(session, table, column)
    if column.base in ("text", "varchar", "bpchar"):
        return _holds_random_ids(session, table, column)
    return column.base == "uuid"


def _has_sequence(session: Session, table: Definition, column: Column) -> bool:
    """Whether there is a sequence with the name that an ORM would draw this column's ids from."""
    name = table.name
    names = [f"{name.name}_{column.name}_seq"]
    names += [f"{name.name}_seq", *_SHARED_SEQUENCES] if column.name == "id" else []
    return bool(session.value(load("schema/has_sequence", schema=name.schema, names=names)))


def _holds_random_ids(session: Session, table: Definition, column: Column) -> bool:
    """Whether the first rows all do. A table that is empty, or closed to us, shows nothing."""
    query = sql("SELECT {}::text FROM {} LIMIT {}", ident(column.name), table.name, SAMPLE_ROWS)
    try:
        values = session.column(query)
    except DatabaseError as error:
        if not error.is_a(errors.InsufficientPrivilege):
            raise
        return False
    return bool(values) and all(map(_RANDOM_ID.fullmatch, values))
