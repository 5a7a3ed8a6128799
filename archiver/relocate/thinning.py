"""Opt-in deletion of unwanted rows. It comes before the copy, so that the proof stays exact."""

from psycopg import errors

from archiver.archive.layouts.base import image
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.sql import Sql, ident, load, raw, sql
from archiver.errors import ConfigError
from archiver.report import plural
from archiver.tables.model import Partition, Table
from archiver.tables.observe import on_users_search_path

BATCH_ROWS = 10_000
_MISTAKES = (errors.ProgrammingError, errors.DataError)


def thin(context: Context, table: Table, partition: Partition, *, count_only: bool = False) -> str:
    """Delete, or only count, duplicates and rows that match discard_where. Says how many."""
    session = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, session):
        if count_only:
            with on_users_search_path(session):
                query = "SELECT reason, count(*) FROM ({unwanted}) AS u GROUP BY 1"
                counts = dict(
                    _evaluate(session, table, sql(query, unwanted=_unwanted(table, partition)))
                )
        else:
            counts = _delete(session, table, partition)
    config = table.config
    parts = [plural(counts.get("duplicate", 0), "duplicate row")] if config.dedupe else []
    if config.discard_where:
        parts.append(f"{plural(counts.get('discarded', 0), 'row')} matching discard_where")
    return " and ".join(parts)


def _unwanted(table: Table, partition: Partition) -> Sql:
    config = table.config
    numbered = "row_number() OVER (PARTITION BY {image} ORDER BY ctid)" if config.dedupe else "1"
    return load(
        "relocate/unwanted",
        partition=partition.name,
        alias=ident(table.name.name),
        condition=raw(config.discard_where or "false"),
        copy=sql(numbered, image=image(table.parent.columns)),
    )


def _evaluate(session: Session, table: Table, query: Sql) -> list[tuple[str, int]]:
    try:
        return session.rows(query)
    except DatabaseError as error:
        if not error.is_a(*_MISTAKES) or error.is_a(errors.InsufficientPrivilege):
            raise
        raise ConfigError(
            f"discard_where of {table.name} does not work: {error.message}",
            hint="write it as a WHERE clause on the table, without the word WHERE",
        ) from error


def _delete(session: Session, table: Table, partition: Partition) -> dict[str, int]:
    # The list is made once: a condition that looks at other rows must not see our deletions.
    with on_users_search_path(session):
        make_list = load("relocate/list_unwanted", unwanted=_unwanted(table, partition))
        session.execute("DROP TABLE IF EXISTS pg_temp.archiver_unwanted")
        _evaluate(session, table, sql("EXPLAIN {}", _unwanted(table, partition)))
        session.execute(make_list)
    total = session.value("SELECT count(*) FROM pg_temp.archiver_unwanted")
    counts: dict[str, int] = {}
    for first in range(0, total, BATCH_ROWS):
        batch = load(
            "relocate/delete_unwanted", partition=partition.name, first=first, size=BATCH_ROWS
        )
        with on_users_search_path(session):  # for the table's own triggers
            for reason, count in session.rows(batch):
                counts[reason] = counts.get(reason, 0) + count
    session.execute("DROP TABLE pg_temp.archiver_unwanted")
    return counts
