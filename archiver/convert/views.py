"""Pointing the views on a converted table at the table that has taken its name.

A view is replaced in place, so it keeps its owner, grants, triggers and dependents.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, load, raw, sql, when
from archiver.errors import ArchiverError
from archiver.schema import ddl


@dataclass(frozen=True)
class View:
    name: Name
    owner: str
    query: str
    options: tuple[str, ...]
    permitted: bool  # our role may replace it
    reads_only: bool  # it says FROM ONLY the table


def read(session: Session, table: Name) -> tuple[View, ...]:
    return tuple(
        View(Name(v.schema, v.name), v.owner, v.query, tuple(v.options), v.permitted, v.reads_only)
        for v in session.rows(load("convert/views", table=table.quoted))
    )


def refusals(views: Sequence[View]) -> Iterator[ArchiverError]:
    for view in views:
        if view.reads_only:
            yield ArchiverError(
                f"view {view.name} reads it with ONLY",
                detail="That finds no rows in a partitioned table.",
                hint="take ONLY out of the view",
            )
        elif not view.permitted:
            yield ArchiverError(
                f"view {view.name} depends on it, and our role may not replace that",
                detail="The view would go on pointing at the old table.",
                hint=f"GRANT {ident(view.owner).as_string()}, and USAGE and CREATE on the schema"
                f" {view.name.schema}, to the role in the primary's dsn",
            )


def lock(views: Sequence[View]) -> list[Sql]:
    """Statements that only lock the views. LOCK would also lock every table that they read."""
    return [sql("ALTER VIEW {} OWNER TO {}", view.name, ident(view.owner)) for view in views]


def repoint(views: Sequence[View]) -> Iterator[Sql]:
    for view in views:
        options = when(view.options, "WITH ({})", ddl.option_list(view.options))
        yield sql("CREATE OR REPLACE VIEW {} {} AS {}", view.name, options, raw(view.query))
