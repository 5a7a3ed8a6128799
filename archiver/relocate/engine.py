"""The seven steps, in order. docs/how-it-works.md describes them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from archiver.archive.kept import not_kept
from archiver.archive.layouts.archived import ArchivedLayout
from archiver.changes import capture
from archiver.changes.replay import Replay
from archiver.db import PRIMARY, Context
from archiver.journal.records import Attempt, RetiredSource
from archiver.relocate import attempts, division, swap, thinning, transfer
from archiver.relocate.job import Job, Request, Triggers
from archiver.relocate.preflight import preflight
from archiver.report import plural
from archiver.schema import clustering, kept_keys
from archiver.tables.model import Table


@dataclass(frozen=True)
class Outcome:
    rows: int
    seconds: float
    notes: list[str]


def relocate(context: Context, table: Table, request: Request) -> Outcome:
    """Rewrite a live partition in another place. The caller must have claimed the table."""
    started = time.monotonic()
    job = preflight(context, table, request)  # 1
    notes = [f"thinned by {thinning.thin(context, table, job.partition)}"] if job.thins else []
    job = division.plan(context, job)
    source = RetiredSource(job.source.location)
    attempt = Attempt(job.id, job.partition.bound, source, job.target, "building", context.now)
    with attempts.undone_on_failure(context, table, attempt), division.disturbed_by_moved_keys(job):
        triggers = _capture(context, job)  # 2
        loaded = transfer.copy(context, job, triggers)  # 3
        notes.append(transfer.cluster(context, job))  # 4
        transfer.prove_and_index(context, job, loaded)
        replay = swap.start_replay(context, job)  # 5
        final = swap.swap(context, job, replay, loaded, triggers, started)  # 6
    notes += _remarks(job, replay)
    if kept := (loaded.kept + replay.diverted).rows:
        notes.append(f"kept {plural(kept, 'row')} with a recent id on the primary")
    notes.append(attempts.finish(context, table, job.id, just_proven=not replay.changes))  # 7
    if job.division or (job.partition.archived and request.to is PRIMARY):
        kept_keys.settle(context, table.name)
    return Outcome(final.rows + kept, time.monotonic() - started, list(filter(None, notes)))


def _capture(context: Context, job: Job) -> Triggers:
    return [capture.start(context, job.log_of(o), o.server, o.relation) for o in job.logged]


def indexes_not_kept(job: Job) -> Iterator[str]:
    """A remark for each index that `keep_indexes` asks for, and that the target cannot have."""
    if isinstance(job.layout, ArchivedLayout):
        yield from not_kept(job.table, job.last_local, job.layout.name)


def _remarks(job: Job, replay: Replay) -> Iterator[str]:
    if job.request.tier == "clustered" and (
        pin := clustering.pinning(job.table, job.layout.spec.order_by)
    ):
        yield f"the parent's index {pin} pins its btree until `archiver init --move-keys`"
    yield from indexes_not_kept(job)
    if replay.changes:
        yield f"caught up with {plural(replay.changes, 'change')}"
    if replay.skipped:
        yield f"skipped {plural(replay.skipped, 'row')} with a key that the archive had"
