"""Telling the primary from its copies, and the archive from its own, by looking through the link.

A copy on the primary's host knows that it is one: see `archiver.is_copy` in sql/routines/primary/.
A copy on another host is known by its address, since the archive lets the link write only from the
addresses that the primary has registered.
"""

from dataclasses import dataclass
from typing import Any

from archiver.db import Context, DatabaseError, Session, UnreachableError
from archiver.db.sql import Name, Sql, fingerprint, load, raw, sql
from archiver.errors import ArchiverError

ADOPT_HINT = (
    "only if this server has taken the primary's place, or the primary was upgraded or has a new"
    " address, run `archiver init --adopt`"
)
BECOME_ORIGINAL = raw(
    "UPDATE archiver.installation"
    " SET own_oid = tableoid, own_database = current_database(), own_port = current_setting('port')"
)
_STARTED_AT = "SELECT pg_postmaster_start_time()"


@dataclass(frozen=True)
class LinkView:
    """How an archive sees the link."""

    address: str
    may_write: bool


class BrokenLinkError(ArchiverError):
    """The primary cannot read an archive."""


class MisdirectedLinkError(ArchiverError):
    """The link works, but leads to another database than the archive's dsn does."""


def link_name(archive: str) -> str:
    """The foreign server that `init` makes for an archive."""
    return f"archiver_{fingerprint(archive)}"


def link_role(namespace: str, archive: str) -> str:
    """The role that postgres_fdw logs in as. Two archives may share a cluster, but not a role."""
    return f"{namespace}_{fingerprint(archive, length=4)}"


def broken_link(archive: str, namespace: str, error: DatabaseError) -> BrokenLinkError:
    return BrokenLinkError(
        f"the link from the primary to archive {archive} does not work",
        detail=f"{error.message}\n{error.detail}".strip(),
        hint=f'set link = "host=... port=..." in [archives.{archive}] to its address as the'
        f" primary sees it, let role {link_role(namespace, archive)} in through its pg_hba.conf,"
        " and run `archiver init`; add --new-password to renew the password",
    )


def link_query(archive: str, table: Name | None = None) -> Sql:
    table = table or Name("archiver", link_name(archive))
    return sql("SELECT server, host(address), may_write FROM {}", table)


def read_through_link(primary: Session, query: Sql, seconds: float = 20) -> Any:
    """The first row of a query that is cancelled if the archive hangs."""
    with primary.transaction(rollback=True):
        primary.execute(sql("SET LOCAL statement_timeout = {}", int(seconds * 1000)))
        return primary.row(query)


def look(primary: Session, remote: Session, namespace: str, table: Name | None = None) -> LinkView:
    """Read the archive's view `link` through a foreign table, by default that of its one link.

    Raises BrokenLinkError, or MisdirectedLinkError unless that leads where `remote` does.
    """
    archive = str(remote.server)
    try:
        seen = read_through_link(primary, link_query(archive, table))
    except UnreachableError:
        raise
    except DatabaseError as error:
        raise broken_link(archive, namespace, error) from error
    if seen.server != remote.value(sql("SELECT server FROM {}", Name(namespace, "link"))):
        raise MisdirectedLinkError(
            f"the link to {remote.label} leads to another database than its dsn does",
            detail="One of the two is a copy of the archive, and the application reads the link's.",
            hint=f"correct dsn or link in [archives.{archive}], then run `archiver init`",
        )
    return LinkView(seen.host, seen.may_write)


def is_copy(primary: Session) -> bool:
    return bool(primary.value("SELECT archiver.is_copy()"))


def refuse_local_copy(primary: Session, archive: str) -> None:
    """Raise if the primary knows that it is a copy."""
    if is_copy(primary):
        raise _copy_error(archive, "It was restored from a dump, or has another name or port.")


def refuse_address(archive: str, view: LinkView) -> None:
    """Raise unless the link comes from an address that may write."""
    if not view.may_write:
        where = "where neither the primary nor a standby is known"
        raise _copy_error(archive, f"It reaches the archive from {view.address}, {where}.")


def _copy_error(archive: str, why: str) -> ArchiverError:
    return ArchiverError(
        f"archive {archive} belongs to another primary, of which this is a copy",
        detail=why,
        hint=ADOPT_HINT,
    )


def is_registered(primary: Session, remote: Session, namespace: str) -> bool | None:
    """Whether this very server registered, and has run ever since. None if nobody has."""
    table = Name(namespace, "installation")
    started_at = remote.value(sql("SELECT primary_started_at FROM {}", table))
    return None if started_at is None else bool(started_at == primary.value(_STARTED_AT))


def refuse_clone(context: Context, archive: str, namespace: str) -> None:
    """Raise if the primary is a physical copy on another host. The first to ask is registered.

    Only a primary that has been restarted since it registered needs a working link for this.
    """
    primary, remote = context.primary, context.session(archive)
    registered = is_registered(primary, remote, namespace)
    if registered is False:
        refuse_address(archive, look(primary, remote, namespace))
    elif registered is None and not primary.value("SELECT pg_is_in_recovery()"):
        register(context, archive, namespace, afresh=True)


def register(context: Context, archive: str, namespace: str, *, afresh: bool = False) -> None:
    """Let the link write from the primary, from its present standbys and from `link_from`.

    The caller must know that this is the primary. `afresh` forgets the address that it had.
    """
    primary, remote = context.primary, context.session(archive)
    networks = map(str, context.config.archives[archive].link_from)
    remote.execute(
        sql(
            "CALL {register}({own}, {others}::inet[], {started_at}, {afresh})",
            register=Name(namespace, "register"),
            own=look(primary, remote, namespace).address,
            others=[*primary.column(load("catalog/standby_addresses")), *networks],
            started_at=primary.value(_STARTED_AT),
            afresh=afresh,
        )
    )


def unregister(namespace: str) -> Sql:
    """The statement after which an archive takes the next server that asks for the primary."""
    return sql("UPDATE {} SET primary_started_at = NULL", Name(namespace, "installation"))
