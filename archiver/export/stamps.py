"""Telling without a scan that an archived partition has not changed since `export_to` got it.

The archive logs every write, so the state of that log, the digest of any late rows on the primary,
the table's schema and the export's id make a stamp. It is only a shortcut: without a matching one,
the rows' digest decides.
"""

from datetime import datetime

from archiver.archive.overview import TableState
from archiver.archive.verify import log_position
from archiver.catalog.digest import Digest, digest
from archiver.db import Context, Session
from archiver.db.sql import fingerprint, sql
from archiver.errors import DamageError
from archiver.export.manifest import Manifest
from archiver.export.source import Source
from archiver.export.tree import Tree
from archiver.journal import store
from archiver.journal.records import ArchivedTable
from archiver.periods import Span
from archiver.tables.model import Table

# How many writes an archived table's log has, and the time of the last.
Writes = tuple[int, datetime | None]


def writes(session: Session, source: Source) -> Writes:
    return log_position(session, source.projection.stored.name) if source.archived else (0, None)


def note(
    context: Context,
    table: Table,
    archived: ArchivedTable,
    manifest: Manifest,
    seen: Writes,
    late: Digest,
) -> None:
    stamp = _stamp(table, manifest, seen, late)
    context.primary.execute(store.COPIES.update({"id": archived.id}, exported=stamp))


def reasons(context: Context, state: TableState, tree: Tree) -> dict[Span, str]:
    """The archived partitions whose export may be out of date, and why."""
    table, exports = state.table, {}
    for folder in tree.folders():
        try:
            if manifest := folder.manifest():
                exports[manifest.span] = folder, manifest
        except DamageError:
            continue  # it counts as missing
    query = sql(
        "SELECT id, exported FROM archiver.copies WHERE parent = {}::regclass", table.name.quoted
    )
    noted, found = dict(context.primary.rows(query)), {}
    for partition in table.partitions:
        if partition.tier != "archived" or partition.archived is None:
            continue
        if partition.span not in exports:
            found[partition.span] = "it has not been exported"
            continue
        (folder, manifest), item = exports[partition.span], state.item(partition)
        late = Digest()
        if partition.late:
            columns = table.parent.stored_columns
            late = digest(context.primary, sql("{}", partition.late), columns)
        stamp = item and _stamp(table, manifest, (item.writes, item.last_write), late)
        if not (folder.is_settled() and folder.is_intact(manifest, read=False)):
            found[partition.span] = "its export is unfinished or damaged"
        elif stamp and stamp != noted.get(partition.archived.id):
            found[partition.span] = "it may have changed since it was exported"
    return found


def _stamp(table: Table, manifest: Manifest, seen: Writes, late: Digest) -> str:
    count, last = seen
    schema = table.schema_hash, table.parent.names
    return fingerprint(manifest.id, schema, count, last and last.timestamp(), late, length=16)
