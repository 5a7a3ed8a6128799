"""The seven steps, in order. docs/how-it-works.md describes them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from archiver.archive.following import track
from archiver.changes import capture
from archiver.changes.replay import Replay
from archiver.db import Context
from archiver.errors import ArchiverError
from archiver.journal import store
from archiver.journal.records import Attempt, RetiredSource
from archiver.relocate import cleanup, swap, thinning, transfer
from archiver.relocate.job import Job, Request
from archiver.relocate.preflight import preflight
from archiver.report import plural
from archiver.schema import exchange, partitions
from archiver.tables.model import Table
from archiver.tables.observe import observe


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
    with _undone_on_failure(context, job):
        trigger = capture.start(context, job.log, job.live.server, job.live.relation)  # 2
        loaded = transfer.copy(context, job, trigger)  # 3
        notes.append(transfer.cluster(context, job))  # 4
        transfer.prove_and_index(context, job, loaded)
        replay = swap.start_replay(context, job)  # 5
        final = swap.swap(context, job, replay, loaded, trigger, started)  # 6
    notes += _remarks(job, replay)
    table = observe(context, table.configured)
    attempt = next(attempt for attempt in table.attempts if attempt.id == job.id)
    notes.append(cleanup.finish(context, table, attempt, just_proven=not replay.changes))  # 7
    return Outcome(final.rows, time.monotonic() - started, list(filter(None, notes)))


@contextmanager
def _undone_on_failure(context: Context, job: Job) -> Iterator[None]:
    """Record the attempt first, so that even after a kill the next run can find what it left."""
    bound, source = job.partition.bound, RetiredSource(job.source.location)
    record = store.ATTEMPTS.insert(
        id=job.id, parent=job.table.name, bound=bound, source=source, target=job.target
    )
    context.primary.run(track(job.table.name), record)
    try:
        yield
    except BaseException:
        context.reset()
        with suppress(ArchiverError):
            attempt = Attempt(job.id, bound, source, job.target, "building", context.now)
            cleanup.abandon(context, attempt, patience=1)
            exchange.drop_leftover_checks(context, observe(context, job.table.configured))
        raise


def _remarks(job: Job, replay: Replay) -> Iterator[str]:
    if job.request.to_brin and (pin := partitions.pinning(job.table, job.layout.spec.order_by)):
        yield f"the parent's index {pin} pins its btree until `archiver init --move-keys`"
    if replay.changes:
        yield f"caught up with {plural(replay.changes, 'change')}"
    if replay.skipped:
        yield f"skipped {plural(replay.skipped, 'row')} with a key that the archive had"
