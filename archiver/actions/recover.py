"""Finishing or undoing what earlier work has left."""

from collections.abc import Iterator
from dataclasses import dataclass

from archiver.actions.base import Action, Night
from archiver.db import PRIMARY, Context
from archiver.journal.records import Attempt
from archiver.relocate import cleanup
from archiver.schema import exchange, groups
from archiver.tables.model import Table


class Ungroup(Action):
    """Take apart the groups of partitions that an interrupted move of keys has left."""

    verb, done, priority = "ungroup", "ungrouped the partitions of {}", 5
    reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        if night.table.groups:
            yield cls(night.table, reason="a move of keys was interrupted")

    def execute(self, context: Context, table: Table) -> str:
        groups.dissolve(context, table)
        return ""


@dataclass(frozen=True, kw_only=True)
class Recover(Action):
    """Bring one attempt to an end or, without one, remove our leftover checks."""

    verb, done, priority = "recover", "recovered {}", 30
    attempt: Attempt | None = None

    @classmethod
    def due(cls, night: Night) -> Iterator["Recover"]:
        table = night.table
        offline = {partition.span for partition in table.partitions if partition.tier == "offline"}
        for attempt in table.attempts:
            span = table.span(attempt.bound)
            # The source of a swap stays until its successor can be read through the parent again.
            waits = attempt.state in ("swapped", "kept") and span in offline
            # Unless the successor is the stand-in itself, as after an interrupted `undrop`.
            servers = {attempt.source.place.server, attempt.target.server}
            waits &= attempt.state == "kept" or servers != {PRIMARY}
            if attempt.is_due(night.now) and not waits:
                kept = attempt.state == "kept"
                reason = "keep_source is over" if kept else "work was interrupted"
                yield cls(table, span, reason, attempt=attempt)
        if any(partition.has_bounds_check for partition in table.children):
            yield cls(table, reason="interrupted work left a check behind")

    @property
    def archived(self) -> None:
        """An archive that is down does not keep us from tidying the primary."""

    def execute(self, context: Context, table: Table) -> str:
        if self.attempt:
            return cleanup.settle(context, table, self.attempt)
        exchange.drop_leftover_checks(context, table)
        return ""
