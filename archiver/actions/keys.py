"""Keeping the keys that were moved off a parent on each of its local partitions.

That serves the partitions that others have made, and finishes what interrupted work has left.
"""

from collections.abc import Iterator

from archiver.actions.base import Action, Night
from archiver.db import Context
from archiver.schema import kept_keys, live_indexes
from archiver.tables.model import Table


class BuildKeys(Action):
    """Build the unique keys that a partition lacks."""

    verb, done, priority = "build the keys of", "built the keys of {}", 30

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        lacking = night.table.lacking_keys
        for p in night.partitions():
            if p in lacking and not (p.planned or p.subpartitioned):
                yield cls(night.table, p.span, "it was made without them")

    def execute(self, context: Context, table: Table) -> str:
        keys = [index.unnamed() for index in table.moved_keys if index.enforces]
        return ", ".join(live_indexes.add_missing(context, table.at(self.span).name, keys))


class SettleForeignKeys(Action):
    """Add and validate the foreign keys that a partition lacks, and remove what none needs."""

    verb, done, priority = "settle the foreign keys of", "settled the foreign keys of {}", 30
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        if night.state.has_unsettled_keys:
            yield cls(night.table, reason="a partition lacks one, or no longer needs ours")

    def execute(self, context: Context, table: Table) -> str:
        kept_keys.settle(context, table.name)
        return ""
