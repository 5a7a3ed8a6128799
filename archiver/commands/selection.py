"""Shared by commands: from a PERIOD and a table to their partitions, and on to the runner."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from archiver.actions.base import Action, Night
from archiver.actions.recover import Recover
from archiver.actions.runner import Runner
from archiver.archive.overview import TableState
from archiver.archive.upgrade import upgrade_reachable
from archiver.commands.sizes import report_sizes
from archiver.db import PRIMARY, Context, UnreachableError
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import installation
from archiver.periods import Period, Span
from archiver.tables.model import Partition, Table, Tier
from archiver.tables.observe import configured, observe


@dataclass(frozen=True)
class Selection:
    period: Period | None = None  # None is everything
    table: str | None = None
    dry_run: bool = False

    def includes(self, table: Table, span: Span) -> bool:
        return self.period is None or table.calendar.span(self.period).contains(span)


def on_partitions(
    context: Context,
    selection: Selection,
    choose: Callable[[Table, Partition], Action | str],
    *,
    changes: bool = True,
) -> int:
    """Act on each selected partition, and return the exit code.

    `choose` gives the action for a partition, or says why there is none. A command that `changes`
    nothing takes no lock, and recovers nothing first.
    """

    def pick(table: Table) -> Iterator[Action]:
        for partition in selected(context, table, selection):
            matched.append(partition)
            label = table.label(partition.span)
            if partition.tier == "offline":
                raise ArchiverError(f"{label} is offline", hint="run `archiver online` first")
            if partition.tier == "foreign":
                context.report.result(f"{label} is someone else's foreign table; left alone")
            elif isinstance(choice := choose(table, partition), Action):
                yield choice
            elif choice:
                context.report.result(f"{label} {choice}")

    matched: list[Partition] = []
    idle = "" if selection.period else "no partition is archived"
    return on_tables(
        context,
        selection,
        pick,
        idle=idle,
        require=lambda: bool(matched) or selection.period is None,
        recover=changes,
        lock=changes,
    )


def on_tables(
    context: Context,
    selection: Selection,
    pick: Callable[[Table], Iterable[Action]],
    *,
    idle: str = "",
    require: Callable[[], bool] = lambda: True,
    recover: bool = True,
    lock: bool = True,
) -> int:
    """Run the actions that `pick` gives for each selected table, and return the exit code.

    With `recover`, interrupted work is settled first. If there is nothing to do, `idle` is said;
    that is an error unless `require` holds.
    """
    installation.require(context.primary)
    if lock:
        installation.require_leader(context.primary)
    runner, planned = Runner(context, dry_run=selection.dry_run), list[Action]()
    tables, errors = configured(context, selection.table)
    if not tables and not errors:
        raise ConfigError("no table is configured", hint='add [tables."NAME"]')
    runner.fail(*errors)
    upgrade_reachable(context)
    with ExitStack() as stack:
        for found in runner.lock(stack, tables) if lock else tables:
            try:
                table = observe(context, found)
                chosen = list(pick(table))
                if recover:
                    planned += Recover.due(Night(TableState(table), context.config, context.now))
                planned += chosen
            except ArchiverError as error:
                if isinstance(error, UnreachableError) and error.server is PRIMARY:
                    raise
                runner.fail(error)
        runner.execute(planned)
        report_sizes(context, runner.done, runner.closed)
    if runner.postponed and not runner.errors:
        return 1
    if not planned and not runner.errors:
        if not require() and selection.period:
            raise ArchiverError(
                f"no partition lies wholly inside {selection.period.text}",
                hint="`archiver status` lists the partitions and their periods",
            )
        if idle:
            context.report.result(idle)
    return runner.exit_code


def selected(context: Context, table: Table, selection: Selection) -> Iterator[Partition]:
    """The partitions wholly inside the period. One that only overlaps it gets a warning."""
    for partition in table.partitions:
        if selection.includes(table, partition.span):
            yield partition
        elif selection.period and table.calendar.span(selection.period).overlaps(partition.span):
            label = table.label(partition.span)
            context.report.warning(f"{label} only overlaps the period; left alone")


def require_over(context: Context, table: Table, partition: Partition) -> None:
    if partition.span.end > table.calendar.now(context.now):
        raise ArchiverError(
            f"{table.label(partition.span)} is not over yet",
            detail="Nothing was changed in this table.",
            hint="choose an earlier period, or add --force",
        )


def on_archive(table: Table, archive: str | None, tier: Tier) -> Iterator[Partition]:
    """The partitions of a tier whose rows are on an archive, or on any; the newest first."""
    for partition in reversed(table.partitions):  # the newest gets the most late rows
        archived = partition.archived
        if archived and partition.tier == tier and archive in (None, archived.archive):
            yield partition
