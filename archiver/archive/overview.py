"""All the configured tables and the archives behind them, each observed despite the others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from archiver.archive import late_rows
from archiver.archive.inventory import InventoryItem, inventory
from archiver.archive.late_rows import LateRows
from archiver.archive.tuning import Tuning, survey
from archiver.archive.upgrade import upgrade_archive
from archiver.db import PRIMARY, Context, UnreachableError
from archiver.errors import ArchiverError
from archiver.journal import installation, origin
from archiver.periods import Span
from archiver.schema import kept_keys
from archiver.tables.model import ConfiguredTable, Partition, Table
from archiver.tables.observe import observe, strays


@dataclass(frozen=True)
class TableState:
    """A table, with what only its default partition and its archives can tell."""

    table: Table
    strays: Sequence[tuple[Span, int]] = ()
    stored: Mapping[str, InventoryItem] = field(default_factory=dict)
    tuning: Tuning = field(default_factory=Tuning)  # only `run` looks, with `add_tuning`
    has_unsettled_keys: bool = False
    late: Mapping[Span, LateRows] = field(default_factory=dict)

    def item(self, partition: Partition) -> InventoryItem | None:
        """What the archive says of a partition, unless it is down or a rewrite is due anyway."""
        archived = partition.archived
        return self.stored.get(archived.name) if archived and not partition.drifted else None


@dataclass
class Overview:
    """The tables that could be observed, the archives that answered, and what failed."""

    tables: list[TableState] = field(default_factory=list)
    inventories: dict[str, dict[str, InventoryItem]] = field(default_factory=dict)
    closed: dict[str, ArchiverError] = field(default_factory=dict)  # archives, and why
    errors: list[ArchiverError] = field(default_factory=list)


def observe_all(
    context: Context, found: Iterable[ConfiguredTable], errors: Iterable[ArchiverError] = ()
) -> Overview:
    """Observe the tables and every archive. Only losing the primary raises."""
    overview = Overview(errors=list(errors))
    for archive in context.config.archives:
        try:
            namespace = installation.open_archive(context, archive)
            upgrade_archive(context, archive)
            overview.inventories[archive] = inventory(context.session(archive), namespace)
            # An archive is of use only if the application can reach it too.
            origin.look(context.primary, context.session(archive), namespace)
        except ArchiverError as error:
            overview.closed[archive] = error
    stored = {name: item for items in overview.inventories.values() for name, item in items.items()}
    for one in found:
        try:
            table = observe(context, one)
            unsettled = kept_keys.is_unsettled(context.primary, table.name)
            late = late_rows.count(context, table)
            overview.tables.append(
                TableState(
                    table, strays(context, table), stored, has_unsettled_keys=unsettled, late=late
                )
            )
        except UnreachableError:
            raise
        except ArchiverError as error:
            overview.errors.append(error)
    return overview


def add_tuning(context: Context, overview: Overview) -> None:
    """Find out what each table needs to be read as configured. Only losing the primary raises."""
    for n, state in enumerate(overview.tables):
        try:
            tuning = survey(context, state.table, overview.inventories)
        except ArchiverError as error:
            if isinstance(error, UnreachableError) and error.server is PRIMARY:
                raise
            overview.errors.append(error)
        else:
            overview.tables[n] = replace(state, tuning=tuning)
