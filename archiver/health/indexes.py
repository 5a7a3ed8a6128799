"""Findings about `keep_indexes`."""

import difflib
from collections.abc import Iterator

from archiver.db import Session
from archiver.db.sql import load
from archiver.health.finding import Finding, warning
from archiver.tables.model import Table


def unknown_names(primary: Session, table: Table) -> Iterator[Finding]:
    """A misspelt name keeps nothing. It is no error, since a partition's own index ends with it."""
    if isinstance(wanted := table.config.keep_indexes, tuple):
        query = load("health/index_names", parent=table.name.quoted)
        known = list(filter(None, primary.column(query)))
        for name in sorted(set(wanted) - set(known)):
            nearest = difflib.get_close_matches(name, known, n=1)
            yield warning(
                f"keep_indexes names {name}, which is not an index of {table.name}",
                f"did you mean {nearest[0]}?" if nearest else "give its plain name, with no schema",
            )
