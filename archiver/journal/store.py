"""The tables of the journal. Reading runs a query; writing returns a statement for the caller."""

import secrets
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Generic, Literal, TypeVar

from archiver.catalog.definition import parse
from archiver.db import Session
from archiver.db.sql import Name, Sql, all_of, ident, idents, join, raw, sql
from archiver.journal import documents
from archiver.journal.installation import SCHEMA
from archiver.journal.records import (
    ArchivedTable,
    Attempt,
    ClusteredTable,
    Conversion,
    Run,
    SavedDefinition,
    TrashedTable,
)

T = TypeVar("T")


def new_id() -> str:
    return secrets.token_hex(5)


class JournalTable:
    """Rows are chosen by keyword: `parent=name` matches that column."""

    def __init__(self, name: str) -> None:
        self.name = Name(SCHEMA, name)

    def document(self, session: Session, kind: type[T], column: str, **match: object) -> T | None:
        """One JSON value, as a record."""
        found = session.value(self._select(ident(column), match))
        return None if found is None else parse(kind, found)

    def insert(self, **values: object) -> Sql:
        return sql(
            "INSERT INTO {} ({}) VALUES ({}) ON CONFLICT DO NOTHING",
            self.name,
            idents(values),
            join(map(_value, values.values())),
        )

    def update(self, match: Mapping[str, object], **values: object) -> Sql:
        statement = "UPDATE {table} SET {changes} WHERE {match}"
        return sql(
            statement, table=self.name, changes=join(_equals(values)), match=all_of(_equals(match))
        )

    def delete(self, **match: object) -> Sql:
        return sql("DELETE FROM {} WHERE {}", self.name, all_of(_equals(match)))

    def _select(self, columns: Sql, match: Mapping[str, object]) -> Sql:
        query = "SELECT {columns} FROM {table} WHERE {match}"
        return sql(query, columns=columns, table=self.name, match=all_of(_equals(match)))


class RecordTable(JournalTable, Generic[T]):
    """A journal table whose rows are records."""

    def __init__(self, name: str, kind: type[T], columns: str) -> None:
        super().__init__(name)
        self._kind, self._columns = kind, raw(columns)

    def read(self, session: Session, **match: object) -> list[T]:
        rows = session.rows(self._select(self._columns, match))
        return [parse(self._kind, row._asdict()) for row in rows]


COPIES = RecordTable(
    "copies",
    ArchivedTable,
    "id, bound, archive, name, layout, shape, rows, checksum, original_bytes, state, stand_in::oid,"
    " purge_at, writes, last_write, apparent_bytes, disk_bytes",
)
ATTEMPTS = RecordTable(
    "attempts",
    Attempt,
    "id, bound, source, target, state, started_at, keep_until, primary_position, target_position",
)
CONVERSIONS = RecordTable(
    "conversions", Conversion, "id, fingerprint, blocks, next_block, rows, checksum"
)
RUNS = RecordTable("runs", Run, "started_at, finished_at, actions, errors, next_xids")
TRASH = RecordTable(
    "trash",
    TrashedTable,
    "id, bound, purge_at, (SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class"
    " WHERE relnamespace = 'archiver'::regnamespace AND starts_with(relname, 'trash_' || id))"
    " AS bytes",
)
CLUSTERED = RecordTable(
    "clustered",
    ClusteredTable,
    "bound, shed, keep_indexes, original_bytes, apparent_bytes, disk_bytes",
)
MOVED_KEYS = JournalTable("moved_keys")
UNPARTITIONED = JournalTable("unpartitioned")
FROZEN = JournalTable("frozen")


def saved_definition(
    session: Session, archived: ArchivedTable, column: Literal["home", "parked"]
) -> SavedDefinition:
    """`home` is the local table that a partition was; `parked` the foreign table that it had."""
    found = COPIES.document(session, SavedDefinition, column, id=archived.id)
    assert found is not None
    return found


def recent_runs(session: Session) -> list[Run]:
    """The newest first."""
    return sorted(RUNS.read(session), key=lambda run: run.finished_at, reverse=True)


def _equals(values: Mapping[str, object]) -> list[Sql]:
    return [sql("{} = {}", ident(name), _value(v)) for name, v in values.items()]


def _value(value: object) -> Sql:
    if isinstance(value, Name):
        return sql("{}::regclass", value.quoted)
    is_document = isinstance(value, dict) or is_dataclass(value)
    return sql("{}", documents.encode(value) if is_document else value)
