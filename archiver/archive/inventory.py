"""What an archive holds for this primary, and removing it."""

from dataclasses import dataclass
from datetime import datetime

from archiver.archive.layouts.registry import LAYOUTS
from archiver.archive.verify import writes_of
from archiver.config import LayoutName
from archiver.db import PRIMARY, Context, Session
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, Sql, ident, load, sql
from archiver.journal import installation
from archiver.journal.records import Location


@dataclass(frozen=True)
class InventoryItem:
    """An archived table, as its archive sees it."""

    name: str
    layout: LayoutName
    parent: str
    bound: str
    was_live: bool
    exists: bool
    bytes: int
    writes: int
    net_rows: int  # inserted less deleted
    last_write: datetime | None
    loose_rows: int  # kept outside the layout's compact form
    unanalyzed: bool
    tables: list[str]


def inventory(session: Session, namespace: str) -> dict[str, InventoryItem]:
    """Every archived table in a namespace, by name."""
    query = load("archive/inventory", schema=ident(namespace), namespace=namespace)
    return {row.name: InventoryItem(*row) for row in session.rows(query)}


def contents_row(relation: Name) -> Sql:
    """A FROM item with its WHERE clause: the archive's own record of one of its tables."""
    contents = Name(relation.schema, "contents")
    return sql("{} WHERE name = {}", contents, relation.name)


def drop_archived(context: Context, location: Location) -> None:
    """Drop a table on an archive, once the queries on it have finished."""
    server, relation = location.server, location.relation
    assert server is not PRIMARY
    installation.open_archive(context, server)
    drops = LAYOUTS[location.layout].drop(relation)
    run_with_locks(context, f"dropping {relation}", [relation], *drops, server=server)
    forget = sql("DELETE FROM {}", contents_row(relation))
    context.session(server).run(sql("DELETE FROM {}", writes_of(relation)), forget)
