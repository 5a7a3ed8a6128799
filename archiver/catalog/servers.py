"""Facts about a whole server."""

from dataclasses import dataclass

from archiver.db import Session
from archiver.db.sql import Name, load


@dataclass(frozen=True)
class Facts:
    encoding: str
    monetary: str
    fsync: bool
    major: int
    copy_compresses: bool
    next_xid: int
    oldest_database: str
    xid_age: int


def facts(session: Session) -> Facts:
    return Facts(*session.row(load("catalog/server")))


def has_superuser_procedure(session: Session, name: Name) -> bool:
    """Whether `init` has installed one of the procedures that write to the catalogs for us."""
    query = load("catalog/superuser_procedure", schema=name.schema, name=name.name)
    return bool(session.value(query))
