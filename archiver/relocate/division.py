"""The engine's part in containers, whose rows are on the archive and in a local part.

As a source, both are read and both are logged. As a target, the range of ids is chosen first, and
each row then goes to the side that its id belongs on, in the copy and in the replay alike.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from psycopg import errors

from archiver.archive import id_limits, late_rows
from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.archive.projection import Projection
from archiver.catalog.definition import Column, Definition, describe
from archiver.catalog.digest import Digest, digest
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.pipe import pipe
from archiver.db.sql import Sql, idents, raw, sql
from archiver.errors import ArchiverError, DisturbedError
from archiver.journal.records import Location
from archiver.relocate.job import Division, Job, Origin, creation_lock
from archiver.schema import containers, exchange, id_ranges, partitions
from archiver.tables.model import Bounds


def plan(context: Context, job: Job) -> Job:
    """The job with `late` if its source is a container, and `division` if its target is one."""
    table, partition, local = job.table, job.partition, job.last_local.definition
    if partition.late:
        reading = Projection(describe(context.primary, partition.late), job.layout.columns)
        job = replace(job, late=Origin(Location(PRIMARY, partition.late), reading))
    if job.target.server is PRIMARY or not job.request.divide:
        return job
    if partition.archived:
        local = partitions.as_local(table, job.outgoing, job.last_local)
    # A columnar table cannot have row triggers for UPDATE. And a stand-in's row may have the key
    # of an archived one, which only the archived table itself would notice and skip.
    may_span = job.target.layout == "rows" and not job.is_merge
    column = id_ranges.id_column(table, local, may_span=may_span)
    return replace(job, division=_divide(context, job, local, column)) if column else job


def _divide(context: Context, job: Job, local: Definition, column: Column) -> Division:
    """This reads every id of the period."""
    table, partition = job.table, job.partition
    stored, counted = job.schema.names[column.name], []
    recent = id_ranges.first_recent(
        context.primary, table, column.name, partition.span, context.now
    )
    for origin in job.origins:
        reader = context.session(origin.server, Purpose.READER)
        with giving_way(context, reader):
            counted.append(id_ranges.count(reader, origin.projection.rows(), stored, recent))
    ids = id_ranges.choose(column, counted)
    like = containers.late_part(partitions.in_existing_tablespaces(context, table, local))
    name, bounds = exchange.staged_late_name(job.id), Bounds.parse(partition.bound)
    late = Local(TableSpec(name, like, table.key, bounds, (column.name, table.key.column)))
    return Division(ids, replace(ids, column=stored), late)


def gather(context: Context, job: Job, reader: Session) -> Digest:
    """Bring a snapshot of the source's local part into `reader`'s transaction, for `rows`."""
    if job.late is None:
        return Digest()
    discard = job.log_of(job.late).discard()  # the changes that are in the snapshot already
    return late_rows.gather(context, job.late.projection, reader, job.source.projection, discard)


def rows(job: Job, fraction: float = 1) -> Sql:
    """A FROM item, for the source's reader, with the rows for the target or a fraction of them."""
    return _where(job, fraction, for_target(job))


def for_target(job: Job) -> Sql:
    """The condition that a row of the source meets unless it goes to a container's local part."""
    return job.division.stored.inside if job.division else raw("true")


def _where(job: Job, fraction: float, condition: Sql) -> Sql:
    found = replace(job.source.projection, with_gathered=job.late is not None).rows(fraction)
    return sql("(SELECT * FROM {} WHERE {}) AS archiver_rows", found, condition)


def load_late_part(context: Context, job: Job, reader: Session) -> Digest:
    """Build the target's local part from `reader`'s snapshot. Returns its digest, as read back."""
    if (division := job.division) is None:
        return Digest()
    writer, late = context.session(PRIMARY, Purpose.WRITER), division.late
    outside = _where(job, 1, division.stored.outside)
    query = sql("SELECT {} FROM {}", idents(job.layout.writable), outside)
    with writer.transaction():
        writer.execute(creation_lock(job.id))
        late.create(writer)
        bound = job.partition.bound
        writer.run(*containers.spare_late_part(late.relation, job.table, bound, division.ids))
        into = sql("{} ({})", late.relation, idents(late.writable))
        pipe(reader, query, writer, into, freeze=True, binary=job.source.projection.binary)
    late.index(writer)
    late.open_for_writes(writer)
    writer.execute(sql("ANALYZE {}", late.relation))
    return digest(writer, sql("{}", late.relation), late.columns)


@contextmanager
def disturbed_by_moved_keys(job: Job) -> Iterator[None]:
    """Have the work start over if the target refuses a row of a container as a duplicate.

    The two parts are read at different moments, so a key that the application has deleted from
    one and inserted into the other can reach the target twice.
    """
    try:
        yield
    except ArchiverError as error:
        cause: BaseException | None = error
        while isinstance(cause, ArchiverError):
            cause = cause.__cause__
        if job.late and isinstance(cause, errors.UniqueViolation):
            raise DisturbedError(
                f"a key was found in both parts of {job.label} while it was being copied",
                detail=error.detail,
                hint="run the same command again; if two rows do have that key, delete one first",
            ) from error
        raise


def limit_target(writer: Session, job: Job) -> None:
    if job.division:
        id_limits.write(writer, job.target, job.division.stored)
