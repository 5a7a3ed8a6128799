"""Keeping the foreign keys that were moved off a parent on each of its local partitions."""

from collections.abc import Iterator

from archiver.actions.base import Action, Night
from archiver.db import Context
from archiver.schema import kept_keys
from archiver.tables.model import Table


class SettleForeignKeys(Action):
    """Finish what interrupted work has left, and serve the partitions that others have made."""

    verb, done, priority = "settle the foreign keys of", "settled the foreign keys of {}", 30

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        if night.state.has_unsettled_keys:
            yield cls(night.table, reason="a partition lacks one, or no longer needs ours")

    def execute(self, context: Context, table: Table) -> str:
        kept_keys.settle(context, table.name)
        return ""
