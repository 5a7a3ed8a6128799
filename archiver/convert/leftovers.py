"""The plain tables that finished conversions leave for the operator to drop."""

from archiver.db import Session
from archiver.db.sql import Name, Sql, load
from archiver.journal import store
from archiver.report import size

SUFFIX = "_unpartitioned"


def record(parent: Name, kept: Name) -> Sql:
    """For the swap of a conversion, once the parent has its name."""
    return store.UNPARTITIONED.insert(parent=parent, schema=kept.schema, name=kept.name)


def leftovers(session: Session, parent: Name) -> dict[Name, str]:
    """Those of a parent, each with a sentence about it.

    Format 1 kept no record, so they also go by the parent's name, with a number if it was taken.
    """
    names = [parent.plus(f"{SUFFIX}{number or ''}").name for number in range(10)]
    query = load("convert/leftovers", parent=parent.quoted, schema=parent.schema, names=names)
    return {
        Name(row.schema, row.name): f"{row.schema}.{row.name} is left from the conversion"
        f" of {parent}, and takes {size(row.bytes)}"
        for row in session.rows(query)
    }
