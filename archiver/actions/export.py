"""Exporting partitions as Parquet, and importing them. Only doing so loads pyarrow."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from archiver.actions.base import Action
from archiver.actions.relocations import Compact, Move
from archiver.actions.sync import Sync
from archiver.archive.overview import TableState
from archiver.db import Context
from archiver.journal.records import ArchivedTable, TrashedTable
from archiver.periods import Span
from archiver.report import plural, size
from archiver.tables.model import Table

if TYPE_CHECKING:
    from archiver.export.manifest import Manifest
    from archiver.export.tree import Folder, Tree
    from archiver.export.write import Outcome


def tree_of(table: Table, place: str) -> "Tree":
    from archiver.export.storage import Storage
    from archiver.export.tree import Tree

    return Tree.of(Storage(place), table.name)


@dataclass(frozen=True, kw_only=True)
class Export(Action):
    """Write a partition to a place, unless it is there with the same rows."""

    verb, done, priority = "export", "exported {}", 105
    heavy = True
    place: str
    replace: bool = False

    @property
    def destination(self) -> str:
        return f" to {self.place}"

    def preview(self, context: Context, table: Table) -> list[str]:
        if table.find(self.span) is None:  # this run is yet to make it
            return []
        outcome = self.export(context, table, dry_run=True)
        return [_why_skipped(outcome) or plural(outcome.manifest.rows, "row")]

    def execute(self, context: Context, table: Table) -> str:
        started, outcome = time.monotonic(), self.export(context, table)
        return _why_skipped(outcome) or (
            f"{plural(outcome.manifest.rows, 'row')} proven identical,"
            f" in {time.monotonic() - started:.1f} s; {size(outcome.manifest.size)}"
        )

    def export(self, context: Context, table: Table, *, dry_run: bool = False) -> "Outcome":
        from archiver.export import source, write

        rows, tree = (
            source.of_partition(context, table, table.at(self.span)),
            tree_of(table, self.place),
        )
        return write.export(context, table, rows, tree, replace=self.replace, dry_run=dry_run)


def _why_skipped(outcome: "Outcome") -> str:
    rows = plural(outcome.manifest.rows, "row")
    return {
        "written": "",
        "unchanged": f"skipped, as it is unchanged, with {rows}",
        "kept": f"skipped, as it is empty; the {rows} of an earlier partition stay there",
    }[outcome.kind]


def exports_due(context: Context, state: TableState, planned: Sequence[Action]) -> Iterator[Export]:
    """Those that a run owes to `export_to`. Unlike an action's `due`, this has to look there."""
    table = state.table
    if (place := table.config.export_to) is None:
        return
    from archiver.export import stamps

    rewritten = {
        action.span: f"after its {action.verb}"
        for action in planned
        if action.table.name == table.name and isinstance(action, Move | Compact | Sync)
    }
    reasons = rewritten | stamps.reasons(context, state, tree_of(table, place))
    for span, reason in sorted(reasons.items()):
        yield Export(table, span, reason, place=place)


def before_drop(context: Context, table: Table, span: Span, *, dry_run: bool = False) -> list[str]:
    """Raise unless `export_to`, if there is one, has a partition's rows or gets them now."""
    if (place := table.config.export_to) is None:
        return []
    outcome = Export(table, span, place=place).export(context, table, dry_run=dry_run)
    return _remarks(outcome, place)


def before_purge(
    context: Context, table: Table, trashed: ArchivedTable | TrashedTable, *, dry_run: bool = False
) -> list[str]:
    """The same for the trash: a write may have come just before the drop, or `export_to` after."""
    if (place := table.config.export_to) is None:
        return []
    from archiver.export import source, write

    rows = source.of_trash(context, table, trashed)
    if source.is_superseded(context, table, trashed, rows.origin):
        return []
    return _remarks(
        write.export(context, table, rows, tree_of(table, place), dry_run=dry_run), place
    )


def _remarks(outcome: "Outcome", place: str) -> list[str]:
    return [f"exported first to {place}"] if outcome.kind == "written" else []


@dataclass(frozen=True, kw_only=True)
class Import(Action):
    """Make an exported period a hot partition."""

    verb, done = "import", "imported {}"
    heavy = True
    folder: "Folder"
    manifest: "Manifest"

    @property
    def destination(self) -> str:
        return f" from {self.folder}"

    @property
    def bytes(self) -> int:
        return self.manifest.size

    def check(self, context: Context, table: Table) -> None:
        from archiver.export import load

        load.check(context, table, self.manifest)

    def preview(self, context: Context, table: Table) -> list[str]:
        from archiver.export import load

        load.rehearse(context, table, self.folder, self.manifest)
        return [f"{plural(self.manifest.rows, 'row')} intact"]

    def execute(self, context: Context, table: Table) -> str:
        from archiver.export import load

        started = time.monotonic()
        load.load(context, table, self.folder, self.manifest)
        rows, seconds = plural(self.manifest.rows, "row"), time.monotonic() - started
        note = f"{rows} proven identical, in {seconds:.1f} s"
        if table.calendar.is_past(self.span, table.config.drop_after, context.now):
            note += "; the next `archiver run` drops it again unless drop_after is raised"
        return note
