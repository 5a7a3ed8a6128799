"""Freezing, analyzing and verifying partitions."""

from collections.abc import Iterator

from archiver.actions.base import Action, Night
from archiver.actions.relocations import Compact
from archiver.archive import verify
from archiver.archive.layouts.registry import LAYOUTS
from archiver.db import PRIMARY, Context, Purpose
from archiver.db.locks import giving_way
from archiver.db.sql import sql, when
from archiver.journal import installation, store
from archiver.report import plural
from archiver.tables.model import Table

# Half way to wraparound: from here on, being done soon matters more than tidy indexes.
URGENT_XID_AGE = 1_000_000_000


class Freeze(Action):
    """Vacuum a closed local partition once, so that no anti-wraparound vacuum has to."""

    verb, done, priority = "freeze", "froze {}", 60
    heavy = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for p in night.partitions():
            closed = p.span.end <= night.table.calendar.now(night.now) and not p.subpartitioned
            if p.is_local and closed and not p.frozen:
                yield cls(night.table, p.span, "closed and not frozen yet")

    @property
    def rank(self) -> tuple[int, int]:
        return self.priority, -self.table.at(self.span).xid_age

    def execute(self, context: Context, table: Table) -> str:
        partition, session = table.at(self.span), context.session(PRIMARY, Purpose.READER)
        urgent = partition.xid_age > URGENT_XID_AGE
        skip_indexes = when(urgent, ", INDEX_CLEANUP OFF")
        vacuum = "VACUUM (FREEZE, ANALYZE, TRUNCATE false {skip_indexes}) {table}"
        with giving_way(context, session):
            session.execute(sql(vacuum, skip_indexes=skip_indexes, table=partition.name))
        context.primary.execute(store.FROZEN.insert(partition=partition.name))
        return "without index cleanup, as wraparound is near" if urgent else ""


class Analyze(Action):
    """Gather the statistics that a partition lacks, as after pg_upgrade."""

    verb, done, priority = "analyze", "analyzed {}", 70
    heavy = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        anyway = {a.span for kind in (Freeze, Compact) for a in kind.due(night)}
        for p in night.partitions():
            item = night.state.item(p)
            lacks = (p.unanalyzed or item.unanalyzed) if item else p.unanalyzed and p.is_local
            if lacks and p.span not in anyway:
                yield cls(night.table, p.span, "it has no statistics")

    def execute(self, context: Context, table: Table) -> str:
        partition = table.at(self.span)
        if archived := partition.archived:
            namespace = installation.open_archive(context, archived.archive)
            session = context.session(archived.archive, Purpose.READER)
            for part in LAYOUTS[archived.layout].tables(archived.location(namespace).relation):
                with giving_way(context, session):
                    session.execute(sql("ANALYZE {}", part))
        if partition.unanalyzed:
            session = context.session(PRIMARY, Purpose.READER)
            with giving_way(context, session):
                session.execute(sql("ANALYZE {}", partition.foreign_table))
        return ""


class Verify(Action):
    """Prove that an archived partition is intact."""

    verb, done = "verify", "verified {}"

    def execute(self, context: Context, table: Table) -> str:
        partition = table.at(self.span)
        found = verify.verify_partition(context, table, partition)
        late = partition.late and context.primary.value(
            sql("SELECT count(*) FROM {}", partition.late)
        )
        more = f", and {late:,} more on the primary" if late else ""
        return f"{plural(found.rows, 'row')} intact{more}"
