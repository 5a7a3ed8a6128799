"""`erase`: delete rows, and rewrite whatever of ours has held them."""

from contextlib import ExitStack, closing
from functools import partial

from archiver.actions.base import Night
from archiver.actions.recover import Recover, Ungroup
from archiver.actions.relocations import Compact
from archiver.actions.runner import Runner
from archiver.archive.overview import TableState
from archiver.archive.upgrade import upgrade_reachable
from archiver.carve import rewrite
from archiver.carve.cut import Cut
from archiver.changes.cutover import retry_when_disturbed
from archiver.db import Context, with_primary
from archiver.erasure import derived, plan, traces
from archiver.erasure.holders import KeptSource, Live, label_of
from archiver.erasure.matches import Finder
from archiver.erasure.plan import Plan
from archiver.errors import ArchiverError
from archiver.journal import erasures, installation
from archiver.report import plural
from archiver.tables.model import ConfiguredTable, Partition, Table
from archiver.tables.observe import configured, observe

NOT_REACHED = (
    "not reached: WAL and its archives, backups and dumps, copies of the servers, their logs, old"
    " versions of statistics in their catalogs, and freed disk blocks"
)
_AGAIN = "run the same command again"


def erase(context: Context, name: str, condition: str, *, dry_run: bool) -> int:
    """Returns the exit code."""
    installation.require(context.primary)
    installation.require_leader(context.primary)
    [found], _ = configured(context, name)
    upgrade_reachable(context)
    runner = Runner(context, dry_run=dry_run)
    with ExitStack() as stack:
        if not runner.lock(stack, [found]) or not _recover(runner, found):
            return runner.exit_code or 1
        # The source of a rewrite has the very rows that are to go.
        found = found.with_settings(keep_source=0)
        table = observe(context, found)
        for other in (p for p in table.children if p.tier == "foreign"):
            context.report.warning(f"{other.name} is someone else's foreign table; left alone")
        finder = stack.enter_context(closing(Finder(context, table, condition)))
        work = retry_when_disturbed(context, partial(plan.make, context, table, finder))
        (_preview if dry_run else _carry_out)(runner, table, work, condition)
    context.report.result(NOT_REACHED)
    return runner.exit_code


def _recover(runner: Runner, found: ConfiguredTable) -> bool:
    """End interrupted work, whose copies have rows too. Returns whether that went well."""
    context = runner.context
    night = Night(TableState(observe(context, found)), context.config, context.now)
    runner.execute([*Ungroup.due(night), *Recover.due(night)])
    return not (runner.errors or runner.postponed)


def _preview(runner: Runner, table: Table, work: Plan, condition: str) -> None:
    report = runner.context.report
    for holder, matches in work.removals:
        if isinstance(holder, KeptSource):
            report.result(f"would drop {holder.label}")
        else:
            report.result(f"would delete {plural(matches.count, 'row')} from {holder.label}")
    for partition in (*work.partitions, *work.fallbacks):
        report.result(f"would rewrite {label_of(table, partition)}")
    with runner.surviving():
        derived.from_exports(runner.context, table, condition, dry_run=True)
    if table.config.rollups:
        report.result(f"would mend and rewrite the rollups of {table.name}")
    rows = sum(matches.count for holder, matches in work.removals if isinstance(holder, Live))
    report.result(f"would erase {plural(rows, 'row')} from {table.name}")


def _carry_out(runner: Runner, table: Table, work: Plan, condition: str) -> None:
    """The journal says what is owed from before the first deletion until after the last rewrite."""
    context, found = runner.context, table.configured
    erasures.owe(context.primary, table.name, (p.bound for p in work.partitions))
    erased, missed = _remove(context, table, work)
    with runner.surviving():  # before the rewrites, after which it would read every row again
        present = observe(context, found)
        derived.from_rollups(context, present, condition, has_lost_rows=work.has_work)
    for partition in work.partitions:
        runner.execute([action := Compact(table, partition.span)])
        if action in runner.done:
            erasures.note_rewritten(context.primary, table.name, partition.bound)
    if work.has_work:
        with runner.surviving():
            _remove_traces(context, found, work)
    with runner.surviving():
        derived.from_exports(context, observe(context, found), condition, dry_run=False)
    if runner.errors or runner.postponed:
        raise ArchiverError(
            f"the erase of {table.name} is unfinished",
            detail="The rows are deleted, but files still hold them.",
            hint=_AGAIN,
        )
    erasures.note_finished(context.primary, table.name)
    finishing = ", and finished an earlier erase" if work.is_resumed else ""
    context.report.result(f"erased {plural(erased, 'row')} from {table.name}{finishing}")
    if missed:
        raise ArchiverError(
            f"{plural(missed, 'row')} of {table.name} met the condition, but could not be deleted",
            detail="They were changed meanwhile, or a trigger keeps them.",
            hint=_AGAIN,
        )


def _remove(context: Context, table: Table, work: Plan) -> tuple[int, int]:
    """Returns how many rows the parent has lost, and how many were listed in vain anywhere."""
    erased = missed = 0
    for holder, matches in work.removals:
        with context.report.action("erase", str(table.name)):
            count = retry_when_disturbed(context, partial(holder.remove, context, matches))
            if isinstance(holder, KeptSource):
                context.report.result(f"dropped {holder.label}")
            else:
                context.report.result(f"deleted {plural(count, 'row')} from {holder.label}")
        erased += count if isinstance(holder, Live) else 0
        missed += max(matches.count - count, 0)
    return erased, missed


def _remove_traces(context: Context, found: ConfiguredTable, work: Plan) -> None:
    for fallback in work.fallbacks:
        retry_when_disturbed(context, partial(_rewrite_fallback, context, found, fallback))
        context.report.result(f"rewrote {fallback.name}")
    table = observe(context, found)
    retry_when_disturbed(context, partial(traces.renew_parents_statistics, context, table))
    for server in with_primary(context.config.archives):
        traces.empty_log(context, server)


def _rewrite_fallback(context: Context, found: ConfiguredTable, fallback: Partition) -> None:
    """A cut that takes nothing out of it, and so only copies it."""
    cut = Cut(observe(context, found), fallback, (), fallback.bound)
    rewrite.apply(context, cut, fallback, f"rewriting {fallback.name}", lambda session: None)
