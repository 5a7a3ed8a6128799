"""Findings about who can read what."""

from collections.abc import Iterator

from archiver.convert.leftovers import leftovers
from archiver.db import Session
from archiver.db.sql import load
from archiver.health.finding import Finding, warning
from archiver.journal import backups
from archiver.report import first_and_count
from archiver.tables.model import Table


def wider_than_parent(session: Session, table: Table) -> Iterator[Finding]:
    """Grants that let a role get at rows by another name than the parent's."""
    kept = [name.quoted for name in leftovers(session, table.name)]
    for row in session.rows(load("health/wider_grants", parent=table.name.quoted, kept=kept)):
        yield warning(
            f"{row.grantee} has {row.privileges} on {first_and_count(row.tables)},"
            f" which reaches further than its grants on {table.name}",
            f"REVOKE {row.privileges} ON {', '.join(row.tables)} FROM {row.grantee} CASCADE",
        )


def owners_backup(session: Session) -> Iterator[Finding]:
    if not backups.owner_enters_schema(session):
        yield warning(
            "pg_dump fails for the database's owner, who may not use schema archiver",
            "run `archiver init` with --primary-admin",
        )
