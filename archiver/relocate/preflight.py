"""Step 1: work out the job, and refuse what cannot be kept. Changes nothing."""

from collections.abc import Iterator
from dataclasses import replace

from archiver.archive import link, projection, verify
from archiver.archive.layouts.base import Layout, TableSpec
from archiver.archive.layouts.local import Local
from archiver.archive.layouts.registry import LAYOUTS
from archiver.archive.projection import Projection
from archiver.catalog import servers, types
from archiver.catalog.definition import Definition, describe
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, UnreachableError
from archiver.db.locks import giving_way
from archiver.db.sql import Name, derived, idents, sql
from archiver.errors import ArchiverError
from archiver.journal import installation, store
from archiver.journal.records import Location, SavedDefinition
from archiver.relocate.job import Job, Origin, Request
from archiver.schema import obstacles, partitions
from archiver.schema.exchange import staged_name
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Bounds, Partition, Table

MAX_SERIES_BYTES = 2000


def preflight(context: Context, table: Table, request: Request) -> Job:
    """Work out the job for a request, or raise the refusal. A dry run stops after this."""
    primary, partition = context.primary, table.at(request.span)
    doing = f"{request.verb} {table.label(partition.span)}"
    kinds = _obstacle_kinds(table, request)
    in_the_way = obstacles.find(primary, partition.name, table.name, kinds)
    obstacles.refuse(doing, [*obstacles.of_state(table, partition), *in_the_way])

    attempt, outgoing = store.new_id(), describe(primary, partition.name)
    source, live = _origins(context, table, partition, outgoing)
    last_local, local = SavedDefinition(outgoing, table.parent.column_names), outgoing
    if partition.archived:
        last_local = store.saved_definition(primary, partition.archived, "home")
        local = partitions.as_local(table, outgoing, last_local)
    bounds, order_by = Bounds.parse(partition.bound), partitions.sort_order(table, local)
    spec = TableSpec(staged_name(attempt), local, table.key, bounds, order_by)
    layout = _layout(context, request, attempt, spec)
    job = Job(
        attempt,
        request,
        table,
        partition,
        outgoing,
        last_local,
        types.used_by(primary, table.name),
        kinds,
        source,
        live,
        Location(request.to, layout.relation, request.layout),
        layout,
    )
    obstacles.refuse(doing, _archive_obstacles(context, job))
    obstacles.refuse(doing, _rehearse(context, job))
    if request.to is not PRIMARY or request.to_brin:
        obstacles.refuse(doing, _wide_series(context, job))
    return job


def _origins(
    context: Context, table: Table, partition: Partition, outgoing: Definition
) -> tuple[Origin, Origin]:
    """Where the rows are, and where the application writes."""
    local = Origin(Location(PRIMARY, partition.name), Projection(outgoing, outgoing.columns, {}))
    archived, columns = partition.archived, list(outgoing.columns)
    if archived is None:
        return local, local
    stored = verify.stored_definition(context, archived, table.label(partition.span))
    if partition.tier == "offline":
        parked = store.saved_definition(context.primary, archived, "parked")
        columns = partitions.remapped(table, columns, parked)
    reading = projection.from_archive(context.primary, table, columns, stored)
    source = Origin(archived.location(stored.name.schema), reading)
    return source, local if partition.tier == "offline" else source


def _layout(context: Context, request: Request, attempt: str, spec: TableSpec) -> Layout:
    if request.to is not PRIMARY:
        namespace = installation.open_archive(context, request.to)
        link.require_model(context, request.to)
        # Short enough to leave room for the suffixes of its parts.
        name = derived(spec.like.name.name, f"_{attempt}", limit=48)
        return LAYOUTS[request.layout](replace(spec, relation=Name(namespace, name)))
    if request.to_brin:
        spec = replace(spec, like=partitions.as_clustered(spec.like, spec.order_by))
    return Local(spec, add_brin=request.to_brin)


def _archive_obstacles(context: Context, job: Job) -> Iterator[ArchiverError]:
    if job.target.server is not PRIMARY:
        archive = context.session(job.target.server)
        theirs, ours = servers.facts(archive), servers.facts(context.primary)
        yield from obstacles.of_types(job.types)
        yield from obstacles.of_server(archive.label, theirs, ours)
        yield from obstacles.of_columns(archive.label, theirs, ours, job.outgoing)
        yield from job.layout.refusals()


def _obstacle_kinds(table: Table, request: Request) -> frozenset[Obstacle]:
    kinds = obstacles.ALWAYS | {Obstacle.OWN_SEQUENCE}
    if request.to is not PRIMARY:
        kinds |= obstacles.WHEN_FOREIGN
        kinds |= set() if table.config.allow_published else {Obstacle.PUBLISHES_PARENT}
        kinds |= LAYOUTS[request.layout].refused_obstacles
    return kinds


def _wide_series(context: Context, job: Job) -> Iterator[ArchiverError]:
    """The series must fit in an index. One that is in a btree already needs no scan."""
    spec = job.layout.spec
    varying = [c.name for c in spec.columns(spec.series) if c.length < 0]
    btrees = [i for i in spec.like.indexes if i.method == "btree" and i.plain]
    if not varying or any(set(varying) <= set(index.columns) for index in btrees):
        return
    reader = context.session(job.source.server, Purpose.READER)
    query = sql(
        "SELECT EXISTS (SELECT FROM {} WHERE octet_length(concat({})) > {})",
        job.source.projection.rows(),
        idents(varying),
        MAX_SERIES_BYTES,
    )
    with giving_way(context, reader):
        too_wide = reader.value(query)
    if too_wide:
        yield ArchiverError(
            f"{', '.join(varying)} has values over {MAX_SERIES_BYTES} bytes, too wide to index",
            hint="take it out of order_by",
        )


def _rehearse(context: Context, job: Job) -> Iterator[ArchiverError]:
    """Build the target empty and roll back: the server knows best what it cannot do."""
    session = context.session(job.target.server, Purpose.WRITER)
    try:
        with session.transaction(rollback=True):
            if job.target.server is not PRIMARY:
                session.run(*types.missing(session, job.types))
            job.layout.create(session)
            if job.target.server is not PRIMARY:
                job.layout.index(session)
                job.layout.open_for_writes(session)
            order = idents(job.layout.spec.order_by)
            session.execute(sql("SELECT FROM {} ORDER BY {}", job.layout.relation, order))
    except UnreachableError:
        raise
    except DatabaseError as error:
        yield ArchiverError(
            error.message,
            hint=error.hint
            or "the functions and collations that the table uses must exist there"
            " too, and order_by must name columns that can be sorted",
        )
    except ArchiverError as error:
        yield error
