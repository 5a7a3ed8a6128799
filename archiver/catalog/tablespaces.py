"""The tablespaces of the primary."""

from dataclasses import dataclass

from archiver.db import Session
from archiver.db.sql import ident, load
from archiver.errors import ArchiverError


@dataclass(frozen=True)
class Tablespace:
    usable: bool  # our role may create tables in it
    is_default: bool  # of this database


def find(session: Session, name: str) -> Tablespace | None:
    row = session.row(load("catalog/tablespace", name=name))
    return Tablespace(*row) if row else None


def missing(name: str) -> ArchiverError:
    return ArchiverError(
        f"there is no tablespace {name} on the primary",
        hint=f"as a superuser: CREATE TABLESPACE {ident(name).as_string()} LOCATION 'FOLDER',"
        " on a volume from deploy/host/prepare-volume.sh; or correct `tablespace`",
    )


def refusals(session: Session, name: str | None) -> list[ArchiverError]:
    """Why we cannot put a table in that tablespace. None is the default one."""
    if name is None:
        return []
    if (found := find(session, name)) is None:
        return [missing(name)]
    denied = ArchiverError(
        f"our role may not create tables in the tablespace {name}",
        hint="`archiver init --primary-admin DSN` grants that",
    )
    return [] if found.usable else [denied]
