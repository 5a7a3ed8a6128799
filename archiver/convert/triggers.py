"""Row triggers that would act differently once their table is partitioned.

They carry over as they are, but then fire on a partition, after the row has been routed to it.
"""

import re
from collections.abc import Iterator

from archiver.catalog.definition import Definition
from archiver.db import Session
from archiver.db.sql import load
from archiver.errors import ArchiverError
from archiver.schema.statements import places


def refusals(session: Session, table: Definition, time: str) -> Iterator[ArchiverError]:
    """Those that give a new row its time, if no default does so first."""
    if table.column(time).default:
        return
    field = rf'new\s*\.\s*"?{re.escape(time)}"?(?![\w"])'
    # Within a condition, = compares. It assigns only at the start of a statement.
    start = r"(.*\b(begin|then|else|loop))?\s*"
    assignment = rf"{start}{field}\s*:?=|.*\binto\s+(strict\s+)?{field}"
    for name in places(_sources(session, table, before_insert=True), assignment):
        yield ArchiverError(
            f"trigger {name} sets {time}",
            detail="A row is given its partition before the trigger fires, so an INSERT that"
            f" leaves {time} to it would fail.",
            hint=f"give {time} a DEFAULT with the value that the trigger sets, such as now()",
        )


def notices(session: Session, table: Definition) -> Iterator[str]:
    """A sentence for each that asks which table it is on, as audit triggers do."""
    asking = r".*\btg_(table_name|relname|relid)\b"
    for name in places(_sources(session, table, before_insert=False), asking):
        yield (
            f"trigger {name} will find a partition in TG_TABLE_NAME and TG_RELID, and not"
            f" {table.name}; pg_partition_root(TG_RELID) gives the table"
        )


def _sources(session: Session, table: Definition, *, before_insert: bool) -> list[tuple[str, str]]:
    """The name and the function's text of all row triggers, or of those before an INSERT."""
    query = load("convert/row_triggers", table=table.name.quoted, before_insert=before_insert)
    return session.rows(query)
