"""Our schema on each server: its version, its migrations, and whom an archive serves."""

from dataclasses import asdict, dataclass
from typing import Literal

from psycopg.conninfo import conninfo_to_dict

from archiver.catalog.definition import exists
from archiver.db import Context, Session
from archiver.db.sql import SQL_FILES, Name, Sql, fingerprint, ident, load, sql
from archiver.errors import ArchiverError

SCHEMA = "archiver"
VERSION = 1


@dataclass(frozen=True)
class Identity:
    """What tells a primary from its copies."""

    system_identifier: str
    database: str
    address: str

    def __str__(self) -> str:
        return f"database {self.database} at {self.address} (system {self.system_identifier})"


def identity(context: Context) -> Identity:
    """The identity of the configured primary."""
    found = context.primary.row(
        "SELECT system_identifier::text, current_database() FROM pg_control_system()"
    )
    configured, actual = (
        conninfo_to_dict(context.config.primary.dsn),
        context.primary.connection.info,
    )
    address = f"{configured.get('host', actual.host)}:{configured.get('port', actual.port)}"
    return Identity(*found, address)  # type: ignore[call-arg]


def version(session: Session, schema: str) -> int:
    """The format version on a server; 0 if there is none. A newer one is refused."""
    table = Name(schema, "installation")
    if not exists(session, table):
        return 0
    found = int(session.value(sql("SELECT version FROM {}", table)))
    if found > VERSION:
        raise ArchiverError(
            f"{session.label} has format version {found}, and this archiver knows only {VERSION}",
            hint="upgrade archiver",
        )
    return found


def migrations(side: Literal["primary", "archive"], namespace: str, current: int) -> list[Sql]:
    """The statements that bring a server from its current version to ours."""
    if current == VERSION:
        return []
    schema = SCHEMA if side == "primary" else namespace
    files = sorted(file.name for file in (SQL_FILES / "migrations" / side).iterdir())
    paths = [f"{side}/{file.removesuffix('.sql')}" for file in files[current:]]
    paths += [] if current else ["log_001"]
    return [
        *(load(f"migrations/{path}", schema=ident(schema), namespace=namespace) for path in paths),
        sql("UPDATE {} SET version = {}", Name(schema, "installation"), VERSION),
    ]


def require(session: Session, schema: str = SCHEMA) -> None:
    """Raise unless a server has our schema, in the present format."""
    if version(session, schema) < VERSION:
        raise ArchiverError(f"{session.label} is not set up", hint="run `archiver init`")


def namespace(context: Context) -> str:
    """This primary's schema on the archives."""
    return str(context.primary.value("SELECT namespace FROM archiver.installation"))


def link_role(namespace: str, archive: str) -> str:
    """The role that postgres_fdw logs in as. Two archives may share a cluster, but not a role."""
    return f"{namespace}_{fingerprint(archive, length=4)}"


def served(session: Session, namespace: str) -> Identity | None:
    """The primary that an archive's namespace belongs to."""
    query = "SELECT system_identifier, database, address FROM {table} WHERE address IS NOT NULL"
    found = session.row(sql(query, table=Name(namespace, "installation")))
    return Identity(*found) if found else None


def adopt(namespace: str, ours: Identity) -> Sql:
    """The statement that makes an archive's namespace serve a primary."""
    update = "UPDATE {table} SET system_identifier = {system_identifier}, database = {database},"
    table = Name(namespace, "installation")
    return sql(update + " address = {address}", table=table, **asdict(ours))


def refuse_stranger(session: Session, namespace: str, ours: Identity) -> None:
    """Raise unless an archive's namespace belongs to this primary."""
    theirs = served(session, namespace)
    if theirs != ours:
        raise ArchiverError(
            f"{session.label} belongs to another primary",
            detail=f"It serves {theirs}.\nThis is {ours}.",
            hint="after a failover, a pg_upgrade or a change of address, run"
            " `archiver init --adopt`; never do that on a staging copy",
        )


def open_archive(context: Context, archive: str) -> str:
    """Make sure that an archive is up, set up and ours. Returns our namespace on it."""
    session, name = context.session(archive), namespace(context)
    require(session, name)
    refuse_stranger(session, name, identity(context))
    return name


def is_standby(session: Session) -> bool:
    return bool(session.value("SELECT pg_is_in_recovery()"))
