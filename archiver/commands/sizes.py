"""Shared by commands: saying what the partitions that they have rewritten take now."""

from collections.abc import Iterable, Sequence

from archiver.actions.base import Action
from archiver.actions.relocations import Relocation
from archiver.archive import local_sizes, sizes
from archiver.archive.inventory import inventory
from archiver.db import Context
from archiver.journal import installation, store
from archiver.tables.observe import observe


def report_sizes(context: Context, done: Iterable[Action], closed: set[str]) -> None:
    """Call it once, since measuring takes a checkpoint. `closed` archives are not asked."""
    rewritten = [action for action in done if isinstance(action, Relocation)]
    _on_archives(context, rewritten, closed)
    _in_tablespaces(context, [action for action in rewritten if action.table.config.tablespace])


def _on_archives(context: Context, rewritten: Sequence[Action], closed: set[str]) -> None:
    copies = {
        action.label: archived
        for action in rewritten
        if action.partition
        for archived in store.COPIES.read(
            context.primary, state="live", parent=action.table.name, bound=action.partition.bound
        )
    }
    namespace = installation.namespace(context)
    inventories = {
        name: inventory(context.session(name), namespace)
        for name in {archived.archive for archived in copies.values()} - closed
    }
    measured = sizes.measure(context, copies.values(), inventories)
    for label, archived in copies.items():
        if found := measured.get(archived.id):
            context.report.result(f"{label}: {found.compared_with(archived.original_bytes)}")


def _in_tablespaces(context: Context, rewritten: Sequence[Action]) -> None:
    labels = {action.label for action in rewritten}
    for found in {a.table.name: a.table.configured for a in rewritten}.values():
        table = observe(context, found)
        measured = local_sizes.measure(context, [table])
        for p in table.partitions:
            if (label := table.label(p.span)) in labels and p.name in measured:
                change = measured[p.name].compared_with(p.original_bytes or p.bytes)
                context.report.result(f"{label}: {change}")
