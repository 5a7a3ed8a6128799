"""Statements that PostgreSQL would answer differently after our work.

Nothing can stop one as it runs, so they are looked for where the server keeps SQL text.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from archiver.catalog.definition import Index
from archiver.db import DatabaseError, Session
from archiver.db.sql import Name, load, raw, sql
from archiver.errors import ArchiverError

_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)


def changing_by_ctid(session: Session, table: Name) -> Iterator[ArchiverError]:
    """Those that change rows by ctid alone, which in a partitioned table names one in each."""
    change = rf"\b(delete\s+from|update)\s+{mention(table)}"
    texts = [*stored(session, table, "ctid"), *seen(session, "ctid")]
    for place in places(texts, rf"(?!.*\btableoid\b).*{change}.*\bwhere\b.*\bctid\b"):
        yield ArchiverError(
            f"{place} changes its rows by ctid, and would then hit a row in every partition",
            hint="compare (tableoid, ctid) instead; pg_stat_statements_reset() forgets old queries",
        )


def naming_a_conflict(
    session: Session, table: Name, staying: Sequence[Index]
) -> Iterator[ArchiverError]:
    """Those with an ON CONFLICT that needs a key on the parent, other than one that is staying."""
    served = "".join(f"(?!{_conflict_target(key)})" for key in staying)
    pattern = rf".*\binsert\s+into\s+{mention(table)}.*\bon\s+conflict\s*{served}(\(|on\s)"
    texts = [*stored(session, table, "conflict"), *seen(session, "conflict")]
    for place in places(texts, pattern):
        yield ArchiverError(
            f"{place} names a key in ON CONFLICT, and would fail without it",
            hint="a key with the time stays as it is if the table has a `tablespace` and no"
            " archive_after; or use a bare ON CONFLICT DO NOTHING, after which"
            " pg_stat_statements_reset() forgets the old queries",
        )


def _conflict_target(key: Index) -> str:
    """A pattern for a key's columns, in any order, or for its name."""
    column = "|".join(map(re.escape, key.columns))
    by_columns = rf'\((\s*"?({column})"?\s*[,)]){{{len(key.columns)}}}(?<=\))'
    return rf'{by_columns}|on\s+constraint\s+"?{re.escape(key.name or "")}\b'


def sampling(session: Session, table: Name) -> Iterator[ArchiverError]:
    """Those that take a sample, which of a foreign partition is every row."""
    pattern = rf".*{mention(table)}(\s+as)?(\s+\S+)?\s+tablesample\b"
    for place in places(stored(session, table, "tablesample"), pattern):
        yield ArchiverError(
            f"{place} uses TABLESAMPLE, which would return every archived row",
            hint="sample with WHERE random() < FRACTION instead",
        )


def mention(table: Name) -> str:
    """A pattern for a table's name, with or without its schema."""
    return rf'(?<![\w."])("?{re.escape(table.schema)}"?\.)?"?{re.escape(table.name)}"?(?![\w"])'


def places(texts: list[tuple[str, str]], pattern: str) -> list[str]:
    """Where one statement of a text matches."""
    matches = re.compile(pattern, re.IGNORECASE | re.DOTALL).match
    found = {
        place for place, text in texts if any(map(matches, _COMMENT.sub(" ", text).split(";")))
    }
    return sorted(found)


def stored(session: Session, table: Name, word: str) -> list[tuple[str, str]]:
    """The place and the text of the routines, and of the views on a table, that have a word."""
    return session.rows(load("schema/stored_statements", table=table.quoted, word=word))


def schema_of_statistics(session: Session) -> str | None:
    """That of pg_stat_statements, as SQL, if it is installed."""
    schema: str | None = session.value(
        "SELECT extnamespace::regnamespace::text FROM pg_extension"
        " WHERE extname = 'pg_stat_statements'"
    )
    return schema


def seen(session: Session, word: str) -> list[tuple[str, str]]:
    """What pg_stat_statements has recorded, if it is there and we may read it."""
    schema = schema_of_statistics(session)
    query = (
        "SELECT 'query ' || queryid || ' in pg_stat_statements', query FROM {}.pg_stat_statements"
        " JOIN pg_database d ON d.oid = dbid WHERE datname = current_database() AND query ~* {}"
    )
    if schema:
        with suppress(DatabaseError):
            return session.rows(sql(query, raw(schema), word))
    return []
