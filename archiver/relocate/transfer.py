"""Steps 3 and 4: copy one snapshot of the source, prove the copy, cluster and index it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

from psycopg import errors

from archiver.archive import link, statistics, verify
from archiver.archive.layouts.archived import ArchivedLayout
from archiver.archive.layouts.clustered import Clustered
from archiver.archive.layouts.local import Local
from archiver.catalog import servers, types
from archiver.catalog.digest import Digest, column_hashes, digest
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.pipe import Meter, metered, pipe
from archiver.db.sql import Sql, idents, load, sql
from archiver.errors import DamageError
from archiver.journal import lineage
from archiver.relocate import division
from archiver.relocate.job import Job, Triggers, creation_lock
from archiver.relocate.spool import Spool

# Below this, a checkpoint costs the archive more than it can show.
FLUSHED_FROM_BYTES = 1 << 20
_ON_ONE_CORE = "SET LOCAL max_parallel_workers_per_gather = 0"


@dataclass(frozen=True)
class Loaded:
    digest: Digest  # that the target must have
    bytes: int  # that went through the pipe
    of_source: Digest  # without the local part, if it is a container
    kept: Digest  # of the target's local part


def copy(context: Context, job: Job, triggers: Triggers) -> Loaded:
    """Load the target from one snapshot of the source, whose digest is taken meanwhile."""
    if job.target.server is not PRIMARY:
        writer = context.session(job.target.server, Purpose.WRITER)
        types.supply(writer, job.types, job.target.relation.schema)
    try:
        return (_copy_through_spool if job.sorts_on_archive else _copy_directly)(context, job)
    except DatabaseError:
        # A migration that slipped in before the copy began explains the failure better.
        context.reset()
        job.require_undisturbed(context, context.primary, triggers)
        raise


def _copy_directly(context: Context, job: Job) -> Loaded:
    def send(reader: Session) -> int:
        return _load(context, job, reader, job.layout.export(division.rows(job)))

    return _from_snapshot(context, job, send)


def _copy_through_spool(context: Context, job: Job) -> Loaded:
    """The primary's part, and with it the snapshot, ends as soon as the spool is filled."""
    spool = Spool(context, job)

    def send(reader: Session) -> int:
        with _metered(context, job, "sending") as meter:
            spool.fill(reader, meter.count)
        return meter.bytes

    loaded = _from_snapshot(context, job, send)
    if job.layout.is_batched:  # the time goes to compressing, which sessions can share
        context.report.step(f"{job.label}: compressing")
        writer = context.session(job.target.server, Purpose.WRITER)
        with writer.transaction():
            _create_target(writer, job)
        spool.insert_into_target()
    else:  # only one COPY keeps the order, and it writes half the WAL of an INSERT
        with spool.session.transaction():
            _load(context, job, spool.session, spool.export(spool.session))
    spool.drop()
    return loaded


def _from_snapshot(context: Context, job: Job, send: Callable[[Session], int]) -> Loaded:
    """Call `send` with a session that holds the snapshot. It returns the bytes that it sent."""
    reader = context.session(job.source.server, Purpose.READER)
    helper = context.session(job.source.server, Purpose.HELPER)

    def survey_and_send() -> int:
        job.layout.survey(reader, partial(division.rows, job), job.expected_rows)
        return send(reader)

    with (
        giving_way(context, reader, helper),
        reader.transaction(one_snapshot=True),
        helper.transaction(one_snapshot=True),
    ):
        snapshot = reader.value("SELECT pg_export_snapshot()")
        helper.execute(sql("SET TRANSACTION SNAPSHOT {}", snapshot))
        gathered = division.gather(context, job, reader)
        size, of_source = job.side_by_side(
            survey_and_send, lambda: _source_digest(helper, job), helper
        )
        kept = division.load_late_part(context, job, reader)
        if not job.is_merge:
            reader.execute(job.log.discard())  # the changes that are in the snapshot already
    return Loaded(of_source + gathered - kept, size, of_source, kept)


def _source_digest(session: Session, job: Job) -> Digest:
    """The snapshot's digest. It is taken apart from the stream, so it proves the pipe too."""
    projection, relation = job.source.projection, job.source.relation
    session.execute(_ON_ONE_CORE)  # it outruns the stream anyway
    if job.partition.archived and not job.request.accept_damage:
        present = verify.prove(session, job.partition.archived, relation, job.label)
        wanted = column_hashes(job.layout.columns)
        hashes = {column.remote: wanted[column.name] for column in projection.origins or ()}
        if hashes == verify.stored_hashes(session, relation):
            return present
    return digest(session, job.source.projection.rows(), job.layout.columns)


def _load(context: Context, job: Job, reader: Session, query: Sql) -> int:
    """Create the target and fill it from a query. Returns the bytes that went through the pipe."""
    layout, writer = job.layout, context.session(job.target.server, Purpose.WRITER)
    reader.execute(load("relocate/export_settings"))
    with writer.transaction(), _metered(context, job, "copying") as meter:
        _create_target(writer, job)
        into = sql("{} ({})", layout.bulk, idents(layout.loaded_columns))
        pipe(
            reader,
            query,
            writer,
            into,
            freeze=True,
            binary=job.source.projection.binary,
            large_rows=layout.is_batched,
            on_block=meter.count,
        )
    return meter.bytes


def _create_target(writer: Session, job: Job) -> None:
    writer.execute(creation_lock(job.id))
    job.layout.create(writer)
    if job.target.server is PRIMARY:
        writer.execute(lineage.continues(job.layout.relation, job.last_local.definition.oid))


def _metered(context: Context, job: Job, doing: str) -> AbstractContextManager[Meter]:
    width = sum(4 + (c.length if c.length > 0 else 20) for c in job.layout.columns)
    rate = job.table.config.rate_limit
    return metered(context, f"{job.label}: {doing}", job.expected_rows * width, rate)


def cluster(context: Context, job: Job) -> str:
    """Rewrite the target unless that would change nothing. Returns what was done, and why."""
    writer = context.session(job.target.server, Purpose.WRITER)
    reason = _reason_to_cluster(writer, job)
    if reason:
        context.report.step(f"{job.label}: running CLUSTER ({reason})")
        job.layout.cluster(writer)
    if isinstance(job.layout, Clustered):
        job.layout.settle(writer)
    if reason:
        return f"CLUSTER ran: {reason}"
    # Nobody expects it of a partition that is made hot.
    return "" if type(job.layout) is Local else "CLUSTER skipped: the rows arrived in order"


def _reason_to_cluster(writer: Session, job: Job) -> str:
    if job.table.config.cluster == "always":
        return 'cluster = "always"'
    if _is_loaded_on_btrfs(job) and not servers.facts(writer).copy_compresses:
        return "without file_extend_method = write_zeros, btrfs compresses only what it writes"
    # Only another server can have sorted by other rules.
    is_ordered = job.sorts_on_archive or job.layout.is_ordered(writer)
    return "" if is_ordered else "the rows were not in order"


def _is_loaded_on_btrfs(job: Job) -> bool:
    """Whether COPY has written the very files that are meant to be compressed."""
    if isinstance(job.layout, Clustered):
        return job.layout.is_loaded_in_place and job.table.config.tablespace is not None
    return job.target.server is not PRIMARY


def _flush(context: Context, job: Job, loaded: Loaded) -> None:
    """Write the copy to its files; so far it may be only in the WAL of a server that is full."""
    if job.target.server is not PRIMARY and loaded.bytes >= FLUSHED_FROM_BYTES:
        try:
            context.session(job.target.server).execute("CHECKPOINT")
        except DatabaseError as error:
            if not error.is_a(errors.InsufficientPrivilege):  # if we may not, the WAL has to do
                error.hint = "see its log; if its disk is full, make room and try again"
                raise


def prove_and_index(context: Context, job: Job, loaded: Loaded) -> None:
    """Raise unless the target is identical to the snapshot, durable, and readable by the link."""
    job.side_by_side(
        lambda: _read_back_and_index(context, job, loaded.digest),
        lambda: _flush(context, job, loaded),
        context.session(job.target.server),
    )
    if job.target.server is not PRIMARY:
        _stage_foreign_table(context, job, loaded)


def _read_back_and_index(context: Context, job: Job, expected: Digest) -> None:
    writer = context.session(job.target.server, Purpose.WRITER)
    helper = context.session(job.target.server, Purpose.HELPER)
    layout, relation = job.layout, job.target.relation
    context.report.step(f"{job.label}: proving and indexing {expected.rows:,} rows")
    _, found = job.side_by_side(
        lambda: layout.index(writer), lambda: _target_digest(helper, job), helper
    )
    if found != expected:
        raise DamageError(
            f"the copy of {job.label} is not identical: it has {found.difference(expected)}",
            detail="The source is untouched.",
            hint="check the target's hardware, then run the same command again",
        )
    layout.open_for_writes(writer)
    division.limit_target(writer, job)
    for table in layout.tables(relation):
        writer.execute(sql("ANALYZE {}", table))
    if isinstance(layout, ArchivedLayout):
        layout.apply(writer, job.schema.request(context.primary, job.table.name))


def _target_digest(session: Session, job: Job) -> Digest:
    with session.transaction():
        if job.table.config.rate_limit:
            session.execute(_ON_ONE_CORE)
        return digest(session, sql("{}", job.target.relation), job.layout.columns)


def _stage_foreign_table(context: Context, job: Job, loaded: Loaded) -> None:
    """Attaching a foreign table neither connects nor reads, so try it out first."""
    session = context.session(PRIMARY, Purpose.HELPER)
    names, checks = job.schema.names, job.outgoing.checks
    columns = [replace(column, remote=names[column.name]) for column in job.outgoing.columns]
    row_bytes = loaded.bytes // max(loaded.digest.rows, 1)
    session.run(
        *link.create_foreign_table(
            context, job.table, job.staged, columns, checks, job.target, row_bytes
        )
    )
    if link.probe(session, job.staged) != bool(loaded.digest.rows):
        raise DamageError(f"the primary does not see the rows of {job.label} on the archive")
    _give_statistics(context, job, loaded.digest.rows)


def _give_statistics(context: Context, job: Job, rows: int) -> None:
    """To the foreign table. Those of a local source are the same, and far quicker to gather."""
    if job.source.server is PRIMARY:
        archive = context.session(job.target.server)
        pages = archive.value(load("layouts/pages", table=job.target.relation.quoted))
        if statistics.carry(context, job.source.relation, job.staged, rows, pages):
            return
    # Where the archive cannot take the sample (columnar, or PostgreSQL 15), this reads every row.
    context.session(PRIMARY, Purpose.HELPER).execute(sql("ANALYZE {}", job.staged))
