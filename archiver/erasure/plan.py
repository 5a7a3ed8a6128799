"""What an erase has to do, and what stands in its way. It changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from archiver.actions.relocations import Compact
from archiver.carve import rewrite
from archiver.db import Context
from archiver.db.sql import sql
from archiver.erasure.holders import Holder, KeptSource, Live, holders
from archiver.erasure.matches import ConditionError, Finder, Matches, Reading
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import erasures, installation
from archiver.periods import Span
from archiver.schema import obstacles
from archiver.tables.model import Partition, Table


@dataclass(frozen=True)
class Plan:
    removals: list[tuple[Holder, Matches]]
    partitions: list[Partition]  # those to rewrite afterwards
    fallbacks: list[Partition]  # and likewise the catch-alls and the default
    is_resumed: bool

    @property
    def has_work(self) -> bool:
        return bool(self.removals) or self.is_resumed


def make(context: Context, table: Table, finder: Finder) -> Plan:
    """List the matching rows everywhere, and raise whatever would be refused later."""
    doing = f"erase from {table.name}"
    obstacles.refuse(doing, _out_of_reach(table))
    for archive in context.config.archives:
        installation.open_archive(context, archive)
    owed = erasures.owed(context.primary, table.name)
    finder.start()
    _try_condition(table, finder)
    found = [(holder, _find(context, finder, holder)) for holder in holders(context, table)]
    having = {holder.bound for holder, m in found if isinstance(holder, Live) and m and m.count}
    # A row that only a copy has was deleted from its partition, in whose files it may still be.
    spans = [span for _, matches in found if matches for span in matches.spans(table)]
    partitions = [
        p
        for p in table.partitions
        if p.tier != "foreign"
        and (p.bound in having | owed or any(_reaches(span, p) for span in spans))
    ]
    bounds = {*owed, *(partition.bound for partition in partitions)}

    def is_affected(holder: Holder, matches: Matches | None) -> bool:
        if isinstance(holder, KeptSource):
            # One that was made since an interrupted erase may have any of its deleted rows.
            return matches is None or bool(matches.count or owed) or holder.bound in bounds
        was_dropped_since = not isinstance(holder, Live) and holder.bound in owed
        return bool(matches and matches.count) or was_dropped_since

    removals = [(h, matches or finder.nothing) for h, matches in found if is_affected(h, matches)]
    fallbacks = [p for p in table.fallbacks if (removals or owed) and _has_had_rows(context, p)]
    for partition in partitions:
        action = Compact(table, partition.span)
        action.check(context, table)
        action.preview(context, table)
    for fallback in fallbacks:
        obstacles.refuse(doing, rewrite.in_the_way(context.primary, table, fallback))
    return Plan(removals, partitions, fallbacks, bool(owed))


def _reaches(rows: Span, partition: Partition) -> bool:
    """`rows` ends with its last instant, and not after it."""
    return partition.span.start <= rows.end and rows.start < partition.span.end


def _out_of_reach(table: Table) -> Iterator[ArchiverError]:
    for partition in table.partitions:
        label = table.label(partition.span)
        if partition.tier == "offline":
            yield ArchiverError(f"{label} is offline", hint="run `archiver online` first")
        elif partition.drifted:
            yield ArchiverError(
                f"{label} has not followed a migration", hint="run `archiver sync` first"
            )


def _try_condition(table: Table, finder: Finder) -> None:
    """One that does not even work on the parent is a wrong call."""
    rows = sql("SELECT *, NULL::bytea AS archiver_hash FROM ONLY {}", table.name)
    try:
        finder.find(str(table.name), Reading(rows))
    except ConditionError as error:
        raise ConfigError(error.message, detail=error.detail, hint=error.hint) from None


def _find(context: Context, finder: Finder, holder: Holder) -> Matches | None:
    """None for a kept source that a migration has left behind, and that may have anything."""
    try:
        return finder.find(holder.label, holder.reading(context))
    except ConditionError as error:
        if isinstance(holder, KeptSource):
            return None
        if not isinstance(holder, Live):
            error.hint = (
                "that table has not followed the parent's migrations: use only columns that it"
                " has, or drop it"
            )
        raise


def _has_had_rows(context: Context, fallback: Partition) -> bool:
    """Rows pass through it on the way to their own partitions, and stay behind in its files."""
    query = (
        "SELECT pg_relation_size(relid) + pg_stat_get_tuples_inserted(relid) > 0 OR NOT isleaf"
        " FROM pg_partition_tree({}) WHERE level = 0"
    )
    return fallback.is_local and bool(context.primary.value(sql(query, fallback.name.quoted)))
