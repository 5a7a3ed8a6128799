"""The actions that rewrite a partition through the engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from archiver.actions.base import Action, Night
from archiver.archive import statistics
from archiver.config import LayoutName
from archiver.db import PRIMARY, Context, ServerId
from archiver.db.locks import require_lockable
from archiver.relocate import thinning
from archiver.relocate.engine import indexes_not_kept, relocate
from archiver.relocate.job import Request
from archiver.relocate.preflight import preflight
from archiver.report import plural
from archiver.schema import exchange, foreign_keys
from archiver.tables.model import Table

# Fewer late rows than this are not worth a rewrite, however small the partition.
MIN_ROWS_TO_COMPACT = 100


@dataclass(frozen=True, kw_only=True)
class Relocation(Action):
    """Rewrite a partition: where and as it is, unless `to` or `layout` say otherwise."""

    to: ServerId | None = None
    layout: LayoutName | None = None
    accept_damage: bool = False

    @property
    def request(self) -> Request:
        archived = self.archived
        to = self.to or (archived.archive if archived else PRIMARY)
        layout = self.layout or (archived.layout if archived else "rows")
        return Request(self.verb, self.span, to, layout, accept_damage=self.accept_damage)

    @property
    def archives(self) -> set[str]:
        return super().archives | ({self.to} if isinstance(self.to, str) else set())

    def check(self, context: Context, table: Table) -> None:
        """Find out now whether the swap could get its locks, rather than after the copy."""
        if partition := table.find(self.span):
            keys = foreign_keys.read(context.primary, partition.name)
            locked = [*exchange.locked_with(table, partition.name), *foreign_keys.referenced(keys)]
            require_lockable(context, f"on {self.label}", locked)

    def preview(self, context: Context, table: Table) -> list[str]:
        if self.partition and self.partition.planned:
            return []
        job = preflight(context, table, self.request)
        remarks = list(indexes_not_kept(job))
        if job.thins:
            thinned = thinning.thin(context, table, job.partition, count_only=True)
            remarks.append(f"thinning by {thinned}")
        return remarks

    def execute(self, context: Context, table: Table) -> str:
        outcome = relocate(context, table, self.request)
        proven = f"{plural(outcome.rows, 'row')} proven identical, in {outcome.seconds:.1f} s"
        return "; ".join([proven, *outcome.notes])


class Cluster(Relocation):
    """Sort a partition on the primary, with BRIN, into its table's tablespace if it has one."""

    verb, done, priority = "cluster", "clustered {}", 80
    heavy = reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table, moving = night.table, {action.span for action in Move.due(night)}
        for partition in night.partitions():
            is_past = night.is_past(partition.span, table.config.cluster_after)
            if partition.span in moving:
                continue
            if is_past and partition.tier == "hot":
                yield cls(table, partition.span, "past cluster_after")
            elif table.is_misplaced(partition):
                yield cls(table, partition.span, f"it is in the tablespace {partition.tablespace}")

    @property
    def request(self) -> Request:
        return replace(super().request, tier="clustered")

    @property
    def destination(self) -> str:
        name = self.table.config.tablespace
        return f" in the tablespace {name}" if name else ""


class Move(Relocation):
    """Put a partition on an archive."""

    verb, done, priority = "move", "moved {}", 90
    heavy = reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table, settings = night.table, night.table.config
        for p in night.partitions():
            if p.is_local and night.is_past(p.span, settings.archive_after):
                to = night.config.archive_name(settings.archive)
                yield cls(table, p.span, "past archive_after", to=to, layout=settings.layout)

    @property
    def request(self) -> Request:
        return replace(super().request, verb="archive")

    @property
    def destination(self) -> str:
        return f" to {self.to} as {self.request.layout}"

    def execute(self, context: Context, table: Table) -> str:
        statistics.analyze_before_move(context, table)
        return super().execute(context, table)


class Compact(Relocation):
    """Sort late rows in, and give back the space of deleted ones."""

    verb, done, priority = "compact", "compacted {}", 100
    heavy = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        table = night.table
        for partition in night.partitions():
            if partition.archived and (item := night.state.item(partition)):
                local = night.state.late.get(partition.span)
                late = max(item.writes, item.loose_rows) + (local.mergeable if local else 0)
                share = partition.archived.rows * table.config.compact_percent / 100
                if late >= max(MIN_ROWS_TO_COMPACT, share):
                    reason = f"{plural(late, 'row')} written since it was sorted"
                    yield cls(table, partition.span, reason)


class Restore(Relocation):
    """Bring a partition back to the hot tier, in the tablespace that it came from."""

    verb, done = "restore", "restored {}"

    @property
    def request(self) -> Request:
        return replace(super().request, to=PRIMARY, layout="rows", tier="hot")

    @property
    def bytes(self) -> int:
        """The room that it will need, which is far more than it takes now."""
        return (self.partition and self.partition.original_bytes) or super().bytes

    def execute(self, context: Context, table: Table) -> str:
        note = super().execute(context, table)
        if table.calendar.is_past(self.span, table.config.archive_after, context.now):
            note += "; the next `archiver run` moves it again unless archive_after is raised"
        elif table.calendar.is_past(self.span, table.config.cluster_after, context.now):
            note += "; the next `archiver run` clusters it again unless cluster_after is raised"
        return note
