"""Steps 5 and 6: catch up, then exchange the partition within the lock budget."""

from archiver.archive import guard
from archiver.archive.following import track
from archiver.archive.layouts.clustered import Clustered
from archiver.archive.layouts.local import Local
from archiver.archive.readers import StaleReaders
from archiver.catalog.digest import Digest
from archiver.changes import capture
from archiver.changes.cutover import cut_over
from archiver.changes.replay import Replay
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.sql import Sql, sql
from archiver.errors import BusyError
from archiver.journal import store
from archiver.journal.records import FinalContents, Location, RetiredSource
from archiver.relocate import attempts
from archiver.relocate.job import Job
from archiver.relocate.transfer import Loaded
from archiver.schema import clustering, ddl, exchange, foreign_keys, kept_keys
from archiver.schema.exchange import retired_name


def start_replay(context: Context, job: Job) -> Replay:
    """The replay that carries the application's writes from where it makes them to the target."""
    source = context.session(job.live.server, Purpose.READER)
    target = context.session(job.target.server, Purpose.WRITER)
    if job.is_merge:
        capture.log_existing_rows(source, job.log, job.live.relation)
    return Replay(
        job.log, source, job.live.projection, target, job.layout, skip_duplicates=job.is_merge
    )


def swap(
    context: Context, job: Job, replay: Replay, loaded: Loaded, trigger: str | None, started: float
) -> Digest:
    """Make the target the partition. Returns its digest at that moment."""
    table, name = job.table, job.partition.name
    exchange.spare_default(context, table, job.partition.bound)
    statements = _exchange(context.primary, job)
    target, readers = job.target, None
    if target.server is not PRIMARY:
        readers = StaleReaders(context, target.server, target.relation.schema)

    if target.layout == "columnar" and target.server is not PRIMARY:
        kept_keys.guard_columnar(context, table.name, name, target, job.schema.names)
    referenced = foreign_keys.referenced(job.foreign_keys)
    referenced += kept_keys.referenced(context.primary, table.name, job.partition.bound)

    def await_readers(seconds: float) -> None:
        if readers:
            readers.wait(replay.changes, seconds)

    def hand_over(session: Session) -> Digest:
        final = loaded.digest + replay.applied
        session.run(*statements, *_journal(job, final), guard.update(table.name))
        attempts.mark_swapped(session, job.id, _source(job, final), job.label)
        return final

    try:
        return cut_over(
            context,
            job.label,
            [*exchange.locked_with(table, name), *dict.fromkeys(referenced)],
            replay,
            started=started,
            require_undisturbed=lambda session: job.require_undisturbed(context, session, trigger),
            # Only DETACH can lock a foreign partition against those who name it directly.
            lock_out=[ddl.detach(table.name, name)],
            await_readers=await_readers,
            hand_over=hand_over,
        )
    except BusyError as busy:
        busy.detail = "The partition is where it was, with all its rows."
        raise


def _exchange(session: Session, job: Job) -> list[Sql]:
    retired, outgoing = retired_name(job.id), job.outgoing
    if isinstance(job.layout, Local):
        like, indexes = job.layout.spec.like, job.layout.indexes
        statements = list(foreign_keys.carry(job.foreign_keys, outgoing.name, job.staged))
    else:
        like, indexes = outgoing, None
        statements = [kept_keys.keep(job.table.name, outgoing.name, job.partition.bound)]
    statements += exchange.retire(outgoing, retired, job.id)
    statements += exchange.install(session, job.table, job.staged, like, indexes, outgoing.indexes)
    if outgoing.kind == "f":
        return [*statements, sql("DROP FOREIGN TABLE {}", retired)]
    return [*statements, exchange.write_protect(retired)]


def _source(job: Job, final: Digest) -> RetiredSource:
    """Where the source is from now on, and what it must hold if we have missed no write."""
    location = (
        job.source.location
        if job.source.server is not PRIMARY
        else Location(PRIMARY, retired_name(job.id))
    )
    columns = None if job.is_merge else job.source.projection.origins
    return RetiredSource(location, FinalContents(tuple(columns), final) if columns else None)


def _journal(job: Job, final: Digest) -> list[Sql]:
    old, partition = job.partition.archived, job.partition
    entries = [track(job.table.name), *([store.COPIES.delete(id=old.id)] if old else [])]
    if isinstance(job.layout, Clustered):
        entries += clustering.record(job.table, partition, job.layout.hot, job.layout.spec.like)
    else:
        entries.append(clustering.forget(job.table, partition))
    if job.target.server is PRIMARY:
        return [*entries, store.FROZEN.insert(partition=partition.name)]
    new = store.COPIES.insert(
        id=job.id,
        parent=job.table.name,
        bound=partition.bound,
        archive=job.target.server,
        name=job.target.relation.name,
        layout=job.target.layout,
        shape=job.table.schema_hash if job.schema.is_validated else "",
        stored=job.schema.applied,
        rows=final.rows,
        checksum=final.checksum,
        original_bytes=partition.original_bytes or partition.bytes,
        home=job.last_local,
    )
    return [*entries, new, kept_keys.give_triggers(partition.name)]
