"""The primary's side of an archived partition: the link, and the foreign table on it.

There is one link, a foreign server, for each archive. So a session of the application needs one
connection to an archive, however many tables it reads.
"""

from collections.abc import Sequence

from psycopg import errors

from archiver.catalog.definition import Check, Column
from archiver.config import LayoutName, TableConfig
from archiver.db import PRIMARY, Context, DatabaseError, Session
from archiver.db.sql import Name, Sql, ident, join, load, sql
from archiver.errors import ArchiverError
from archiver.journal import origin
from archiver.journal.records import Location
from archiver.schema import ddl
from archiver.tables.model import Table

FETCH_BYTES = 4 << 20
MAX_FETCH_ROWS = 10_000
# postgres_fdw sends no LIMIT, so a query for the first row of an index reads a whole fetch.
MAX_FETCH_ROWS_BY_INDEX = 500


def require(context: Context, archive: str) -> None:
    """Raise unless `init` has made the link to an archive."""
    query = sql("SELECT 1 FROM pg_foreign_server WHERE srvname = {}", origin.link_name(archive))
    if not context.primary.value(query):
        raise ArchiverError(
            f"the primary has no link to archive {archive}", hint="run `archiver init`"
        )


def read_options(config: TableConfig, layout: LayoutName, row_bytes: int) -> dict[str, str]:
    """The options of a foreign table that decide how fast it is read."""
    by_index = config.keep_indexes and layout == "rows"
    most = MAX_FETCH_ROWS_BY_INDEX if by_index else MAX_FETCH_ROWS
    options = {"fetch_size": str(min(max(FETCH_BYTES // max(row_bytes, 1), 1), most))}
    return options | ({"use_remote_estimate": "true"} if config.remote_estimates else {})


def create_foreign_table(
    context: Context,
    table: Table,
    name: Name,
    columns: Sequence[Column],
    checks: Sequence[Check],
    location: Location,
    row_bytes: int = 100,
) -> list[Sql]:
    """The statements that make a foreign table on an archived one."""
    assert location.server is not PRIMARY
    options = read_options(table.config, location.layout, row_bytes)
    return [
        sql(
            "CREATE FOREIGN TABLE {name} ({columns}) SERVER {server}"
            " OPTIONS (schema_name {schema}, table_name {remote}, {options})",
            name=name,
            columns=ddl.column_list(columns, defaults=True, foreign=True),
            server=ident(origin.link_name(location.server)),
            schema=location.relation.schema,
            remote=location.relation.name,
            options=join(sql("{} {}", ident(key), value) for key, value in options.items()),
        ),
        ddl.revoke_all(name),
        *ddl.add_checks(name, checks),
        guard_unfollowed(name, location.relation.name),
    ]


def guard_unfollowed(foreign_table: Name, archived_name: str) -> Sql:
    """The statement that makes a foreign table fail after a migration that it has missed."""
    return sql("CALL archiver.guard_unfollowed({}, {})", foreign_table.quoted, archived_name)


def try_out(context: Context, table: Table, name: Name, location: Location) -> None:
    """Raise unless the link can read an archived table. `name` must be free, and stays so."""
    primary = context.primary
    with primary.transaction(rollback=True):
        primary.run(*create_foreign_table(context, table, name, [], [], location))
        probe(primary, name)


def probe(session: Session, foreign_table: Name) -> bool:
    """Read a row as an application would, without superuser rights. Says if there was one."""
    try:
        with session.transaction(rollback=True):
            if session.value("SHOW is_superuser") == "on":
                session.execute(load("archive/as_ordinary_role", table=foreign_table))
            read = sql("SELECT ROW(t.*)::text FROM {} AS t LIMIT 1", foreign_table)
            return bool(session.rows(read))
    except DatabaseError as error:
        if not error.is_a(errors.ProhibitedSqlStatementAttempted):
            raise
        raise ArchiverError(
            "the archive lets the primary in without asking for a password",
            detail="postgres_fdw then serves superusers only, and the application could not read.",
            hint="in the archive's pg_hba.conf, use scram-sha-256 for connections from the primary",
        ) from error
