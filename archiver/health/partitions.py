"""Findings about one table. Pure."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from archiver.archive.overview import TableState
from archiver.health.finding import Finding, critical, warning
from archiver.report import plural
from archiver.tables.model import Table
from archiver.tables.observe import whereabouts

# What `run` should have done this long ago is overdue.
GRACE = timedelta(days=2)
RUN = "run `archiver run`, and see why the nightly one has not done it"


def findings(observed: TableState, now: datetime, *, in_use: bool) -> Iterator[Finding]:
    """What is wrong with a table. `in_use` says that an archiver is working on it right now."""
    table = observed.table
    ours = table.config.create_partitions
    yield from _coverage(table, now) if ours else _made_by_others(table, now)
    if table.key.last_instant - table.calendar.now(now) < timedelta(days=730):
        yield warning(
            f"{table.name}: {table.key.column} overflows on {table.key.last_instant:%Y-%m-%d}",
            "move to a table with a bigint key",
        )
    yield from _states(observed)
    if count := sum(rows for _, rows in observed.strays):
        yield warning(
            f"{table.name}: {_fallbacks_hold(table)} {plural(count, 'row')},"
            f" {whereabouts(observed.strays)}",
            "`archiver run` rehomes those of periods that it keeps; correct or delete the others"
            if ours
            else "with create_partitions = false they stay there, and are never archived",
        )
    if table.default and any(partition.tier == "archived" for partition in table.partitions):
        yield warning(
            f"{table.name}: with the default partition {table.default.name}, a query for the"
            " latest rows reads every archived partition",
            f"replace it with `archiver partition {table.name} --replace-default`"
            if ours
            else "drop it, if what makes the partitions can do without it",
        )
    for attempt in table.attempts:
        overdue = attempt.is_due(now - GRACE) if attempt.state == "kept" else not in_use
        if overdue:
            yield warning(
                f"{table.label(table.span(attempt.bound))}: a move begun on"
                f" {attempt.started_at:%Y-%m-%d} is stuck ({attempt.state})",
                "`archiver run` or `archiver move --abort` clears it up",
            )


def _fallbacks_hold(table: Table) -> str:
    return "the catch-all partitions hold" if table.catch_alls else "the default partition holds"


def _made_by_others(table: Table, now: datetime) -> Iterator[Finding]:
    """An application may make a partition only for its first row, so holes are no fault."""
    if table.covered_until(now) is None and table.covered_until(now - GRACE) is None:
        yield warning(
            f"{table.name} has no partition for the present",
            "see to what makes its partitions, or remove create_partitions = false",
        )
    for catch_all in table.catch_alls:
        if catch_all.span.end > table.calendar.now(now):
            yield warning(
                f"{catch_all.name} takes the times for which others are to make partitions",
                "drop it while it is empty, or remove create_partitions = false",
            )


def _coverage(table: Table, now: datetime) -> Iterator[Finding]:
    calendar, until = table.calendar, table.covered_until(now)
    present = calendar.now(now)
    holes = [] if table.default else table.holes
    # With a default partition or catch-alls, no insert fails.
    alarm = critical if any(hole.end > present for hole in holes) else warning
    if until is None:
        yield alarm(f"{table.name} has no partition for the present", RUN)
    elif until < calendar.period_at(present - GRACE, table.config.premake).end:
        level = alarm if until - present < GRACE else warning
        yield level(f"{table.name}: future partitions run out on {calendar.day(until)}", RUN)
    for hole in holes:
        if table.catch_alls:
            yield warning(f"{table.label(hole)} is a hole: rows of that time are refused", RUN)
        elif hole.bounded:
            yield warning(
                f"{table.label(hole)} is a hole: rows of that time are refused",
                f"CREATE TABLE ... PARTITION OF {table.name.quoted}"
                f" {table.bounds_for(hole).clause()}",
            )


def _states(observed: TableState) -> Iterator[Finding]:
    table = observed.table
    if offline := [p for p in table.partitions if p.tier == "offline"]:
        yield critical(
            f"{table.name}: {plural(len(offline), 'partition')} OFFLINE,"
            " with rows MISSING from queries",
            "run `archiver online` when the archive is back",
        )
    if any(p.drifted and p.tier == "archived" for p in table.partitions):
        yield critical(
            f"{table.name}: schema drift; the parent has changed and the archive has not",
            "run `archiver sync`",
        )
    for partition in table.lacking_keys:
        yield warning(
            f"{partition.name} lacks the table's unique key",
            "`archiver init --move-keys` builds it",
        )
    for partition in table.partitions:
        if partition.detaching:
            yield critical(
                f"a DETACH CONCURRENTLY of {partition.name} is pending, which hides its rows",
                f"ALTER TABLE {table.name.quoted} DETACH PARTITION {partition.name.quoted}"
                " FINALIZE,"
                " then attach it again if it should stay",
            )
