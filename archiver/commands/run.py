"""`run`: make the partitions match the configuration."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from archiver.actions.base import Action
from archiver.actions.export import exports_due
from archiver.actions.planner import plan
from archiver.actions.rollups import rollups_due
from archiver.actions.runner import Runner
from archiver.archive import dead_link, verify
from archiver.archive.following import track
from archiver.archive.overview import Overview, TableState, add_tuning, observe_all
from archiver.catalog import servers
from archiver.commands.sizes import report_sizes
from archiver.db import Context
from archiver.db.sql import Name, load
from archiver.errors import ArchiverError
from archiver.health.trash import no_longer_expired
from archiver.journal import installation, store
from archiver.report import plural
from archiver.setup import link
from archiver.tables.observe import configured, observe, strays, whereabouts

RUNS_KEPT = 400


def run(
    context: Context, *, dry_run: bool = False, max_duration: float | None = None, jobs: int = 1
) -> int:
    """Carry out all that is due, and return the exit code. `max_duration` is in seconds."""
    stop_at = None if max_duration is None else time.monotonic() + max_duration
    if installation.is_standby(context.primary):
        context.report.result("nothing to do: this server is a standby")
        return 0
    installation.require(context.primary)
    if not dry_run:
        dead_link.reopen(context)
    runner = Runner(context, dry_run=dry_run, stop_at=stop_at)
    with ExitStack() as stack:
        found, errors = configured(context)
        overview = observe_all(context, runner.lock(stack, found), errors)
        add_tuning(context, overview)
        runner.fail(*overview.errors, *overview.closed.values())
        runner.closed.update(overview.closed)
        planned = _plan(context, overview, runner)
        if not dry_run:
            for state in overview.tables:
                with runner.surviving():
                    context.primary.run(track(state.table.name))
            _note_log_positions(context, overview, runner)
        runner.execute(planned, jobs)
        if not planned:
            count = sum(len(observed.table.partitions) for observed in overview.tables)
            context.report.result(f"nothing to do for {plural(count, 'partition')}")
        _warn_of_the_rest(context, overview, runner, planned)
        if not dry_run:
            _maintain_links(context, runner)
            with runner.surviving():
                report_sizes(context, runner.done, runner.closed)
            _record(context, runner)
    return runner.exit_code


def _plan(context: Context, overview: Overview, runner: Runner) -> list[Action]:
    """The planner's actions, and the exports and rollups that only a look at them can find due."""
    planned = plan(context.config, overview.tables, context.now)
    for state in overview.tables:
        with runner.surviving():
            planned += list(exports_due(context, state, planned))
        with runner.surviving():
            planned.extend(rollups_due(context, state.table, overview.inventories, planned))
    return sorted(planned, key=lambda action: action.rank)


def _warn_of_the_rest(
    context: Context, overview: Overview, runner: Runner, planned: Sequence[Action]
) -> None:
    """Warn of what no run will put right."""
    changed = {action.table.name for action in planned}
    for observed in overview.tables:
        with runner.surviving():
            _mention_strays(context, observed, changed=observed.table.name in changed)
        for kept in no_longer_expired(observed.table, context.now):
            context.report.warning(f"{kept.message}; {kept.remedy}")
        for sentence in observed.tuning.not_kept:
            context.report.warning(f"{observed.table.name}: {sentence}")


def _maintain_links(context: Context, runner: Runner) -> None:
    for archive in sorted(context.config.archives.keys() - runner.closed):
        try:
            link.maintain(context, archive)
        except ArchiverError as error:
            runner.fail(error)


def _note_log_positions(context: Context, overview: Overview, runner: Runner) -> None:
    """Remember how far each archived table's log has come, to expose an archive that goes back."""
    namespace = installation.namespace(context)
    for observed in overview.tables:
        for partition in observed.table.partitions:
            archived = partition.archived
            if (
                archived is None
                or archived.archive not in overview.inventories.keys() - runner.closed
            ):
                continue
            stored, label = observed.stored.get(archived.name), observed.table.label(partition.span)
            if stored is None or not stored.exists:
                runner.fail(verify.missing(label, archived))
            elif (stored.writes, stored.last_write) != (archived.writes, archived.last_write):
                session, name = context.session(archived.archive), Name(namespace, archived.name)
                with runner.surviving():
                    verify.require_all_writes(session, archived, name, label)
                    verify.note_writes(context, archived, stored.writes, stored.last_write)


def _mention_strays(context: Context, observed: TableState, *, changed: bool) -> None:
    table, left = observed.table, observed.strays
    if left and changed:
        table = observe(context, table.configured)
        left = strays(context, table)
    if left:
        only = table.default if not table.catch_alls else None
        holder = f"{only.name} holds" if only else f"the catch-alls of {table.name} hold"
        context.report.warning(
            f"{holder} {plural(sum(n for _, n in left), 'row')} outside the partitions,"
            f" {whereabouts(left)}"
        )
    for partition in table.partitions:
        if partition.detaching:
            context.report.warning(
                f"a DETACH CONCURRENTLY of {partition.name} is pending; see `archiver check`"
            )


def _record(context: Context, runner: Runner) -> None:
    next_xids = {"": servers.facts(context.primary).next_xid}
    for archive in context.config.archives.keys() - runner.closed:
        with suppress(ArchiverError):
            next_xids[archive] = servers.facts(context.session(archive)).next_xid
    context.primary.run(
        store.RUNS.insert(
            started_at=context.now,
            actions=len(runner.done),
            errors=[error.message for error in runner.errors],
            next_xids=next_xids,
        ),
        load("actions/prune_journal", runs_kept=RUNS_KEPT),
    )
