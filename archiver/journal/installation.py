"""Our schema on each server: its version, its migrations, and whom an archive serves."""

from dataclasses import asdict, dataclass

from psycopg.conninfo import conninfo_to_dict

from archiver.catalog.definition import exists
from archiver.db import PRIMARY, Context, ServerId, Session
from archiver.db.sql import SQL_FILES, Name, Sql, ident, load, raw, sql
from archiver.errors import ArchiverError
from archiver.journal import origin
from archiver.journal.origin import link_role as link_role

SCHEMA = "archiver"
VERSION = 2
_NAMESPACE = "SELECT namespace FROM archiver.installation"
# For a routine that handles values or SQL as text, which its caller's settings would change.
_TEXT_SETTINGS = raw(
    "SET TimeZone = 'UTC' SET DateStyle = 'ISO, MDY' SET IntervalStyle = 'postgres'"
    " SET extra_float_digits = 3 SET bytea_output = 'hex' SET lc_monetary = 'C'"
    " SET standard_conforming_strings = on"
)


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


def migrations(server: ServerId, namespace: str, current: int) -> list[Sql]:
    """The statements that bring a server from its current version to ours.

    Those are the files of sql/migrations/ whose number is higher, and then all of sql/routines/,
    which holds the present definition of every function. None of them may need a superuser.
    """
    if current == VERSION:
        return []
    side, schema = ("primary", SCHEMA) if server is PRIMARY else ("archive", namespace)
    paths = [
        *(path for name, path in _files("migrations", side) if int(name[:3]) > current),
        *(path for _, path in _files("routines", side)),
    ]
    unpinned = load("catalog/unpinned_functions", unused_too=True)
    parts = {
        "schema": ident(schema),
        "namespace": namespace,
        "function_path": load("catalog/function_path", unpinned=unpinned),
        "text_settings": _TEXT_SETTINGS,
    }
    return [
        *(load(path, **parts) for path in paths),
        sql("UPDATE {} SET version = {}", Name(schema, "installation"), VERSION),
    ]


def _files(kind: str, side: str) -> list[tuple[str, str]]:
    """The name, and the path for `load`, of each file for one side or for both; by name."""
    return sorted(
        (file.name, f"{kind}/{folder}/{file.name.removesuffix('.sql')}")
        for folder in ("both", side)
        if (SQL_FILES / kind / folder).is_dir()
        for file in (SQL_FILES / kind / folder).iterdir()
    )


def require(session: Session, schema: str = SCHEMA) -> None:
    """Raise unless a server has our schema. One in an earlier format is migrated."""
    found, table = version(session, schema), Name(schema, "installation")
    if not found:
        raise ArchiverError(f"{session.label} is not set up", hint="run `archiver init`")
    if found == VERSION:
        return
    if is_standby(session):
        raise ArchiverError(
            f"{session.label} is a standby in format version {found}",
            hint="run any archiver command against its leader, which migrates both",
        )
    with session.transaction():
        found = session.value(sql("SELECT version FROM {} FOR UPDATE", table))
        on_archives = session.value(_NAMESPACE) if session.server is PRIMARY else schema
        session.run(*migrations(session.server, on_archives, found))


def namespace(context: Context) -> str:
    """This primary's schema on the archives."""
    return str(context.primary.value(_NAMESPACE))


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
            hint=origin.ADOPT_HINT,
        )


def open_archive(context: Context, archive: str) -> str:
    """Make sure that an archive is up, set up and ours. Returns our namespace on it."""
    session, name = context.session(archive), namespace(context)
    if version(session, name):  # a copy of the primary must not even migrate it
        refuse_stranger(session, name, identity(context))
        origin.refuse_local_copy(context.primary, archive)
    require(session, name)
    origin.refuse_clone(context, archive, name)
    return name


def is_standby(session: Session) -> bool:
    return bool(session.value("SELECT pg_is_in_recovery()"))


def require_leader(session: Session) -> None:
    if is_standby(session):
        raise ArchiverError(f"{session.label} is a standby", hint="run this against its leader")
