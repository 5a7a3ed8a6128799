"""The primary's side of an archived partition: the link, and the foreign table on it.

There is one link, a foreign server, for each archive. So a session of the application needs one
connection to an archive, however many tables it reads.
"""

from collections.abc import Sequence

from psycopg import errors

from archiver.catalog.definition import Check, Column
from archiver.db import PRIMARY, Context, DatabaseError, Session
from archiver.db.sql import Name, Sql, derived, fingerprint, ident, load, sql
from archiver.errors import ArchiverError
from archiver.journal.records import Location
from archiver.schema import ddl
from archiver.tables.model import Table

FETCH_BYTES = 4 << 20


def server_name(archive: str) -> str:
    """The foreign server that `init` makes for an archive."""
    return derived("archiver", f"_{fingerprint(archive)}")


def require_model(context: Context, archive: str) -> None:
    query = sql("SELECT 1 FROM pg_foreign_server WHERE srvname = {}", server_name(archive))
    if not context.primary.value(query):
        raise ArchiverError(
            f"the primary has no link to archive {archive}", hint="run `archiver init`"
        )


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
    return [
        sql(
            "CREATE FOREIGN TABLE {name} ({columns}) SERVER {server}"
            " OPTIONS (schema_name {schema}, table_name {remote}, fetch_size {fetch})",
            name=name,
            columns=ddl.column_list(columns, defaults=True, foreign=True),
            server=ident(server_name(location.server)),
            schema=location.relation.schema,
            remote=location.relation.name,
            fetch=str(min(max(FETCH_BYTES // max(row_bytes, 1), 1), 10_000)),
        ),
        ddl.revoke_default_privileges(name),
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
