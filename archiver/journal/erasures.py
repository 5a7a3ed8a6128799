"""What an `erase` still owes. Once rows are deleted, nothing else shows which files held them."""

from collections.abc import Iterable

from archiver.db import Session
from archiver.db.sql import Name, sql
from archiver.journal.store import JournalTable

# In place of a partition's bound: the statistics, and all else that is the whole table's.
WHOLE_TABLE = ""

_ERASURES = JournalTable("erasures")


def owed(session: Session, parent: Name) -> set[str]:
    """The bounds of the partitions to rewrite, and WHOLE_TABLE, if an erase is under way."""
    query = "SELECT bound FROM {} WHERE parent = {}::regclass"
    return set(session.column(sql(query, _ERASURES.name, parent.quoted)))


def owe(session: Session, parent: Name, bounds: Iterable[str]) -> None:
    session.run(*(_ERASURES.insert(parent=parent, bound=b) for b in (WHOLE_TABLE, *bounds)))


def note_rewritten(session: Session, parent: Name, bound: str) -> None:
    session.execute(_ERASURES.delete(parent=parent, bound=bound))


def note_finished(session: Session, parent: Name) -> None:
    session.execute(_ERASURES.delete(parent=parent))
