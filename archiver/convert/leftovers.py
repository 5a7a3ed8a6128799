"""The plain tables that finished conversions leave for the operator to drop."""

from archiver.db import Session
from archiver.db.sql import Name, load
from archiver.report import size

SUFFIX = "_unpartitioned"


def leftovers(session: Session, parent: Name) -> dict[Name, str]:
    """Those of a parent, each with a sentence about it. A name that was taken got a number."""
    names = [parent.plus(f"{SUFFIX}{number or ''}").name for number in range(10)]
    found = session.rows(load("convert/leftovers", schema=parent.schema, names=names))
    return {
        Name(parent.schema, row.name): f"{parent.schema}.{row.name} is left from the conversion"
        f" of {parent}, and takes {size(row.bytes)}"
        for row in found
    }
