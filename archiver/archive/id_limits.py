"""An archived table's range of ids, as its archive records and enforces it.

The primary prunes by that range, so a row outside it would be hidden from lookups. And PostgreSQL
checks no write to a foreign table against the bounds of its partition.
"""

import json

from archiver.archive.layouts.registry import LAYOUTS
from archiver.db import Session
from archiver.db.sql import Name, ident, sql
from archiver.journal.records import Location
from archiver.schema import ddl
from archiver.schema.id_ranges import IdRange
from archiver.tables.model import Bounds

_CHECK = ident("archiver_id_range")


def read(archive: Session, relation: Name) -> IdRange | None:
    """The range of an archived table, if it has one. It names the stored column."""
    query = "SELECT id_range FROM {} WHERE name = {}"
    found = archive.value(sql(query, Name(relation.schema, "contents"), relation.name))
    return IdRange(found["column"], Bounds(found["lower"], found["upper"])) if found else None


def write(archive: Session, location: Location, ids: IdRange | None) -> None:
    """Limit the later rows of a table that is not live to a range, or lift its limit."""
    relation = location.relation
    table, contents = (
        LAYOUTS[location.layout].tables(relation)[-1],
        Name(relation.schema, "contents"),
    )
    if ids:
        change = ddl.alter(table, "ADD CONSTRAINT {} CHECK ({}) NOT VALID", _CHECK, ids.inside)
        bounds = ids.bounds
        record = json.dumps({"column": ids.column, "lower": bounds.lower, "upper": bounds.upper})
    else:
        change, record = ddl.alter(table, "DROP CONSTRAINT IF EXISTS {}", _CHECK), None
    update = sql("UPDATE {} SET id_range = {} WHERE name = {}", contents, record, relation.name)
    archive.run(change, update)
