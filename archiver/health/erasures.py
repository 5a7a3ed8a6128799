"""Findings about `erase`."""

from collections.abc import Iterator

from archiver.db import Session
from archiver.health.finding import Finding, warning
from archiver.journal import erasures
from archiver.tables.model import Table


def unfinished(session: Session, table: Table, *, in_use: bool) -> Iterator[Finding]:
    if not in_use and erasures.owed(session, table.name):
        yield warning(
            f"an erase of {table.name} is unfinished, so files may still hold its rows",
            "run the same `archiver erase` again",
        )
