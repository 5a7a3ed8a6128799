"""`log`: what earlier commands did. The fields are those of the JSON format."""

from dataclasses import dataclass, field
from datetime import datetime

from archiver.config import TableConfig
from archiver.db import Context
from archiver.db.sql import load
from archiver.journal import installation
from archiver.tables.observe import find


@dataclass(frozen=True)
class Entry:
    action: str | None  # None for something that was only said
    table: str | None
    period: str | None
    started_at: datetime
    seconds: float | None
    outcome: str
    message: str


@dataclass(frozen=True)
class Invocation:
    command: str
    started_at: datetime
    seconds: float | None
    outcome: str
    message: str  # the error that ended it
    entries: list[Entry] = field(default_factory=list)


def log(context: Context, *, table: str | None, problems: bool, last: int) -> list[Invocation]:
    """The last commands, the oldest first. `table` and `problems` narrow them and their entries."""
    installation.require(context.primary)
    parent = None if table is None else str(find(context, table, TableConfig()).name)
    query = load("activity/read", parent=parent, problems=problems, last=last)
    found: list[Invocation] = []
    for row in context.primary.rows(query):
        course = row.started_at, row.seconds, row.outcome, row.message
        if row.number == 0:
            found.append(Invocation(row.action, *course))
        else:
            found[-1].entries.append(Entry(row.action, row.parent, row.period, *course))
    return found
