"""How a table's archived partitions differ from what its configuration asks for reading them.

None of it takes a rewrite. It is read from the catalogs, so work that was interrupted shows too.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from archiver.archive import link, statistics
from archiver.archive.kept import kept_indexes, not_kept
from archiver.archive.layouts.indexes import SUFFIX, ReadIndexes
from archiver.catalog.definition import Index
from archiver.config import TableConfig
from archiver.db import Context
from archiver.db.sql import Name, load
from archiver.journal import installation, store
from archiver.journal.records import ArchivedTable
from archiver.periods import Span
from archiver.tables.model import Table


@dataclass(frozen=True)
class IndexChanges:
    """For one archived table, by name."""

    wanted: ReadIndexes
    unfinished: list[str]  # left by a build or a drop that was interrupted
    missing: list[str]
    unwanted: list[str]


@dataclass
class Tuning:
    """What there is to change, by partition."""

    options: dict[Span, dict[str, str | None]] = field(default_factory=dict)  # None: drop it
    indexes: dict[Span, IndexChanges] = field(default_factory=dict)
    not_kept: list[str] = field(default_factory=list)
    parent_lacks_statistics: bool = False


def survey(context: Context, table: Table, open_archives: Collection[str]) -> Tuning:
    """Compare a table with its configuration. Indexes are looked at only on `open_archives`."""
    primary, namespace = context.primary, installation.namespace(context)
    tuning = Tuning(parent_lacks_statistics=statistics.parent_lacks(primary, table.name))
    foreign = foreign_tables(context, table)
    indexes = defaultdict(list)
    for archive in table.archives & set(open_archives):
        tags = [p.archived.name for p in table.partitions if p.archived]
        query = load("archive/indexes", namespace=namespace, tags=tags)
        for row in context.session(archive).rows(query):
            indexes[row.tag].append(row)
    for partition in table.partitions:
        if not (archived := partition.archived) or not (
            found := foreign.get(partition.foreign_table)
        ):
            continue
        if options := option_changes(table.config, archived, found.options):
            tuning.options[partition.span] = options
        kept: list[Index] = []
        if table.config.keep_indexes:
            home = store.saved_definition(primary, archived, "home")
            kept = kept_indexes(table, home, found.stored or {})
            tuning.not_kept += not_kept(table, home, archived.layout)
        if archived.layout == "rows" and not partition.drifted and indexes[archived.name]:
            relation, time = Name(namespace, archived.name), found.stored[table.key.column]
            if changes := _index_changes(relation, time, kept, indexes[archived.name]):
                tuning.indexes[partition.span] = changes
    tuning.not_kept = list(dict.fromkeys(tuning.not_kept))
    return tuning


def foreign_tables(context: Context, table: Table) -> dict[Name, Any]:
    """The `options` and `stored` names of each foreign partition."""
    rows = context.primary.rows(load("archive/foreign_tables", parent=table.name.quoted))
    return {Name(row.schema, row.name): row for row in rows}


def option_changes(
    config: TableConfig, archived: ArchivedTable, present: Mapping[str, str]
) -> dict[str, str | None]:
    """The new value of each option of a foreign table that needs one."""
    row_bytes = archived.original_bytes // max(archived.rows, 1)
    wanted = link.read_options(config, archived.layout, row_bytes)
    # The move knew the width of a row better, so its fetch size stands until the limit changes.
    sizes = [int(options.get("fetch_size", 100)) for options in (present, wanted)]
    if link.MAX_FETCH_ROWS_BY_INDEX not in sizes or sizes[0] < link.MAX_FETCH_ROWS_BY_INDEX:
        names = ["use_remote_estimate"]
    else:
        names = ["use_remote_estimate", "fetch_size"]
    return {name: wanted.get(name) for name in names if wanted.get(name) != present.get(name)}


def _index_changes(
    relation: Name, time: str, kept: Sequence[Index], present: Sequence[Any]
) -> IndexChanges | None:
    ours = [i for i in present if SUFFIX.fullmatch(i.name.removeprefix(relation.name))]
    # The BRIN tells how the table was sorted, whatever order_by says by now.
    brin = next((i for i in ours if i.name.startswith(f"{relation.name}_brin")), None)
    if brin is None:
        return None
    wanted = ReadIndexes(relation, tuple(c for c in brin.columns if c != time), time, kept)
    names, valid = wanted.names, [i.name for i in ours if i.valid]
    changes = IndexChanges(
        wanted,
        unfinished=[i.name for i in ours if not i.valid],
        missing=[name for name in names if name not in valid],
        unwanted=[name for name in valid if name not in names],
    )
    return changes if changes.unfinished or changes.missing or changes.unwanted else None
