"""Replaying a local table's changes into a staged partitioned table."""

from collections.abc import Callable

from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.archive.projection import Projection
from archiver.catalog.definition import Definition
from archiver.catalog.digest import Digest
from archiver.changes.replay import Replay
from archiver.db import Session
from archiver.db.sql import Name
from archiver.journal.log import Log
from archiver.periods import Key
from archiver.tables.model import Bounds


def replay_into(
    session: Session,
    log: Log,
    source: Definition,
    parent: Name,
    key: Key,
    record: Callable[[Digest], None] = lambda applied: None,
) -> Replay:
    """Each batch is one transaction of `session`. Rows are found by the source's best btree."""
    btrees = [index for index in source.indexes if index.method == "btree" and index.plain]
    best = max(btrees, key=lambda index: (index.unique, len(index.columns)), default=None)
    lookup = (*(c for c in (best.columns if best else ()) if c != key.column), key.column)
    layout = Local(TableSpec(parent, source, key, Bounds(None, None), lookup))
    reading = Projection(source, source.columns, {})
    return Replay(log, session, reading, session, layout, record=record)
