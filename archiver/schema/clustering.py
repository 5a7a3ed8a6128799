"""A local partition's two forms, hot and clustered, and the journal's record of the way back."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from archiver.catalog import tablespaces
from archiver.catalog.definition import (
    CLUSTERED_MARK,
    Definition,
    Index,
    describe,
    follow_renames,
    lacking,
)
from archiver.config import TableConfig
from archiver.db import Session
from archiver.db.sql import Sql, idents, sql
from archiver.journal import store
from archiver.journal.records import SavedDefinition
from archiver.schema.partitions import is_replaced_by_brin, sort_order
from archiver.tables.model import Partition, Table


def keep_setting(config: TableConfig) -> str:
    """What `keep_indexes` means for a clustered partition, as text that can be compared."""
    if isinstance(config.keep_indexes, tuple):
        return json.dumps(sorted(config.keep_indexes))
    return json.dumps(config.keeps_index(archived=False))


def follows_keep_setting(table: Table, partition: Partition) -> bool:
    """Format 1 kept no record, and no index."""
    applied = partition.clustered.keep_indexes if partition.clustered else json.dumps(False)
    return applied == keep_setting(table.config)


def is_shed(table: Table, index: Index, order_by: Sequence[str]) -> bool:
    """Whether a clustered partition is meant to do without an index."""
    of_table = (*table.parent.indexes, *table.moved_keys)
    names = [index.name, *(other.name for other in of_table if other.signature == index.signature)]
    kept = table.config.keeps_index(*filter(None, names), archived=False)
    return is_replaced_by_brin(index, order_by) and not kept


def pinning(table: Table, order_by: Sequence[str]) -> str | None:
    """The index of the parent that keeps a clustered partition from shedding its btree."""
    return next((i.name for i in table.parent.indexes if is_shed(table, i, order_by)), None)


def as_clustered(
    table: Table, hot: Definition, order_by: Sequence[str], tablespace: str | None
) -> Definition:
    """A hot definition in a tablespace, without the btrees that sorting and BRIN replace.

    Its indexes follow it, unless it stays where it is without having been told to.
    """
    kept = [i for i in hot.indexes if i.inherited or not is_shed(table, i, order_by)]
    if table.config.tablespace or tablespace != hot.tablespace:
        kept = [replace(index, tablespace=tablespace) for index in kept]
    return replace(hot, indexes=tuple(kept), tablespace=tablespace)


def destination(session: Session, table: Table, partition: Partition) -> str | None:
    """The tablespace for a partition once it is clustered. None is the database's default."""
    name = table.config.tablespace or partition.tablespace
    found = tablespaces.find(session, name or "")
    return None if found and found.is_default else name


def as_hot(session: Session, table: Table, partition: Partition, local: Definition) -> Definition:
    """A local definition with all that clustering did to it undone, if it was clustered."""
    indexes = [index for index in local.indexes if index.comment != CLUSTERED_MARK]
    if len(indexes) == len(local.indexes):
        return local
    moved = [index.unnamed() for index in table.moved_keys if not index.enforces]
    match = {"parent": table.name, "bound": partition.bound}
    saved = store.CLUSTERED.document(session, SavedDefinition, "home", **match)
    if saved is None or partition.clustered is None:
        shed = [*moved, *_unrecorded(session, table, local)]
        return replace(local, indexes=_with_missing(indexes, shed))
    home = saved.definition
    had = follow_renames(home.indexes, saved.names.now(table.column_names))
    places = {index.signature: index.tablespace for index in had}
    indexes = [replace(i, tablespace=places.get(i.signature, i.tablespace)) for i in indexes]
    shed = [*(index for index in had if (index.name or "") in partition.clustered.shed), *moved]
    return replace(local, tablespace=home.tablespace, indexes=_with_missing(indexes, shed))


def _with_missing(present: Sequence[Index], wanted: Sequence[Index]) -> tuple[Index, ...]:
    return *present, *(replace(index, inherited=False) for index in lacking(present, wanted))


def _unrecorded(session: Session, table: Table, clustered: Definition) -> list[Index]:
    """The btrees that format 1 shed: as on the newest hot partition, else one in the sort order."""
    order_by = sort_order(table, clustered)
    if hot := [p for p in table.partitions if p.tier == "hot" and not p.subpartitioned]:
        siblings = describe(session, hot[-1].name).indexes
        return [index.unnamed() for index in siblings if is_replaced_by_brin(index, order_by)]
    if any(index.method == "btree" for index in (*clustered.indexes, *table.moved_keys)):
        return []
    return [Index(None, "btree", sql("USING btree ({})", idents(order_by)).as_string(), order_by)]


def record(
    table: Table, partition: Partition, hot: Definition, clustered: Definition
) -> Iterator[Sql]:
    """Note what a partition was, in the transaction that makes it `clustered`."""
    kept = {index.signature for index in clustered.indexes}
    yield forget(table, partition)
    yield store.CLUSTERED.insert(
        parent=table.name,
        bound=partition.bound,
        home=SavedDefinition(hot, table.column_names),
        shed=[index.name or "" for index in hot.indexes if index.signature not in kept],
        keep_indexes=keep_setting(table.config),
        original_bytes=partition.original_bytes,
    )


def forget(table: Table, partition: Partition) -> Sql:
    return store.CLUSTERED.delete(parent=table.name, bound=partition.bound)
