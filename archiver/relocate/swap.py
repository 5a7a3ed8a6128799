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
from archiver.db.sql import Sql
from archiver.errors import BusyError
from archiver.journal import store
from archiver.journal.records import FinalContents, Location, RetiredSource
from archiver.relocate import attempts
from archiver.relocate.job import Job, Triggers
from archiver.relocate.transfer import Loaded
from archiver.schema import clustering, containers, exchange, foreign_keys, kept_keys
from archiver.schema.exchange import retired_name


def start_replay(context: Context, job: Job) -> Replay:
    """The replay that carries the application's writes from where it makes them to the target."""
    source = context.session(job.live.server, Purpose.READER)
    target = context.session(job.target.server, Purpose.WRITER)
    if job.is_merge:
        capture.log_existing_rows(source, job.log, job.live.relation)
    replay = Replay(
        job.log, source, job.live.projection, target, job.layout, skip_duplicates=job.is_merge
    )
    if late := job.late:
        replay.follow(job.log_of(late), context.session(PRIMARY, Purpose.READER), late.projection)
    if division := job.division:
        writer = context.session(PRIMARY, Purpose.WRITER)
        replay.divert(division.stored.outside, writer, division.late)
    return replay


def swap(
    context: Context, job: Job, replay: Replay, loaded: Loaded, triggers: Triggers, started: float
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
        source = _source(job, loaded.of_source + replay.of_first_log)
        attempts.mark_swapped(session, job.id, source, job.label)
        return final

    try:
        return cut_over(
            context,
            job.label,
            [*exchange.locked_with(table, name), *dict.fromkeys(referenced)],
            replay,
            started=started,
            require_undisturbed=lambda session: job.require_undisturbed(context, session, triggers),
            # Only DETACH can lock a foreign partition against those who name it directly.
            lock_out=containers.detach(table, job.partition),
            await_readers=await_readers,
            hand_over=hand_over,
        )
    except BusyError as busy:
        busy.detail = "The partition is where it was, with all its rows."
        raise


def _exchange(session: Session, job: Job) -> list[Sql]:
    table, outgoing, retired = job.table, job.outgoing, retired_name(job.id)
    if isinstance(job.layout, Local):
        like, indexes = job.layout.spec.like, job.layout.indexes
        statements = list(foreign_keys.carry(job.foreign_keys, outgoing.name, job.staged))
    else:
        like, indexes = outgoing, None
        statements = [kept_keys.keep(table.name, outgoing.name, job.partition.bound)]
    replacing, local = outgoing.indexes, None
    if job.partition.tier != "archived":
        local = outgoing
    else:
        statements += containers.drop(job.partition)
        if job.late:
            local = job.late.projection.stored
            replacing += local.indexes
    if local:
        statements += [*exchange.retire(local, retired, job.id), exchange.write_protect(retired)]
    if job.division is None:
        return statements + exchange.install(session, table, job.staged, like, indexes, replacing)
    late = job.division.late
    return statements + containers.install(
        session,
        table,
        like,
        job.division.ids,
        foreign=job.staged,
        late=late.relation,
        late_like=late.spec.like,
        indexes=late.indexes,
        replacing=replacing,
    )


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
