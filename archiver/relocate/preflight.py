"""Step 1: work out the job, and refuse what cannot be kept. Changes nothing."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from archiver.archive import link, verify
from archiver.archive.following import StoredSchema, differing_collations
from archiver.archive.kept import kept_indexes
from archiver.archive.layouts.archived import ArchivedLayout, Owner
from archiver.archive.layouts.base import Layout, TableSpec
from archiver.archive.layouts.clustered import Clustered
from archiver.archive.layouts.local import Local
from archiver.archive.layouts.registry import LAYOUTS
from archiver.archive.projection import Projection, from_archive
from archiver.catalog import servers, tablespaces, types
from archiver.catalog.definition import Definition, describe
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, UnreachableError
from archiver.db.locks import giving_way
from archiver.db.sql import Name, derived, idents, sql
from archiver.errors import ArchiverError
from archiver.journal import installation, store
from archiver.journal.records import Location, SavedDefinition
from archiver.relocate.job import Job, Origin, Request
from archiver.schema import clustering, containers, foreign_keys, kept_keys, obstacles, partitions
from archiver.schema.exchange import staged_name
from archiver.schema.obstacles import Obstacle
from archiver.schema.statements import sampling
from archiver.tables.model import Bounds, Table

MAX_SERIES_BYTES = 2000


def preflight(
    context: Context, table: Table, request: Request, ignoring: Collection[Obstacle] = ()
) -> Job:
    """Work out the job for a request, or raise the refusal. A dry run stops after this."""
    primary, partition = context.primary, table.at(request.span)
    doing = f"{request.verb} {table.label(partition.span)}"
    kinds = obstacle_kinds(table, request).difference(ignoring)
    in_the_way = containers.in_the_way(primary, table, partition, kinds)
    obstacles.refuse(doing, [*obstacles.of_state(table, partition), *in_the_way])

    attempt, outgoing = store.new_id(), describe(primary, partition.name)
    local = clustering.as_hot(primary, table, partition, outgoing)
    last_local = SavedDefinition(local, table.column_names)
    had, schema = None, StoredSchema.new(primary, table.name, partition.name)
    if partition.archived:
        last_local = store.saved_definition(primary, partition.archived, "home")
        local = partitions.as_local(table, outgoing, last_local)
        local = clustering.as_hot(primary, table, partition, local)  # format 1 saved it clustered
        had = StoredSchema.present(primary, table.name, partition.name, partition.archived)
        schema = schema if had.is_validated else schema.validated_only([])
    bounds = Bounds.parse(partition.bound)
    order_by = partitions.choose_order(primary, table, partition, local)
    local = replace(local, bound=partition.bound)  # a plain table has none yet: see prospect.py
    spec = TableSpec(staged_name(attempt), local, table.key, bounds, order_by)
    if request.to is PRIMARY:
        layout: Layout = _local_layout(context, table, spec, request, had)
    else:
        kept = tuple(kept_indexes(table, last_local, schema.names))
        spec = replace(spec.stored_as(schema.names), kept=kept)
        layout = _archived_layout(context, table, request, attempt, spec)
    source, live = _origins(context, table, request, outgoing, had, layout)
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
        schema,
        foreign_keys.read(primary, partition.name),
    )
    obstacles.refuse(doing, _local_obstacles(context, job))
    obstacles.refuse(doing, _archive_obstacles(context, job))
    obstacles.refuse(doing, _rehearse(context, job))
    if request.to is not PRIMARY or request.tier == "clustered":
        obstacles.refuse(doing, _wide_series(context, job))
    return job


def _origins(
    context: Context,
    table: Table,
    request: Request,
    outgoing: Definition,
    had: StoredSchema | None,
    layout: Layout,
) -> tuple[Origin, Origin]:
    """Where the rows are, and where the application writes."""
    partition = table.at(request.span)
    local = Origin(Location(PRIMARY, partition.name), Projection(outgoing, layout.columns))
    if (archived := partition.archived) is None or had is None:
        return local, local
    stored = verify.stored_definition(context, archived, table.label(partition.span))
    reading = from_archive(context.session(archived.archive), stored, had, layout.columns)
    reading = replace(reading, lacks_types=request.to != archived.archive)
    source = Origin(archived.location(stored.name.schema), reading)
    return source, local if partition.tier == "offline" else source


def _local_layout(
    context: Context, table: Table, spec: TableSpec, request: Request, had: StoredSchema | None
) -> Local:
    if had:  # the archive may lack the functions of a generated column that it does not have yet
        new = [c.name for c in spec.like.columns if c.generated and had.columns[c.name]["steps"]]
        spec = replace(spec, unproven=frozenset(new))
    hot = partitions.in_existing_tablespaces(context, table, spec.like)
    partition = table.at(request.span)
    if (request.tier or partition.tier) != "clustered":
        return Local(replace(spec, like=hot))
    place = clustering.destination(context.primary, table, partition)
    like = clustering.as_clustered(table, hot, spec.order_by, place)
    via = None if table.config.tablespace and hot.tablespace == place else hot.tablespace
    return Clustered(replace(spec, like=like), hot, via)


def _local_obstacles(context: Context, job: Job) -> Iterator[ArchiverError]:
    if job.target.server is PRIMARY:
        like = job.layout.spec.like
        for name in {like.tablespace, *(index.tablespace for index in like.indexes)}:
            yield from tablespaces.refusals(context.primary, name)
        yield from foreign_keys.refusals(context.primary, job.foreign_keys)


def _archived_layout(
    context: Context, table: Table, request: Request, attempt: str, spec: TableSpec
) -> ArchivedLayout:
    assert request.to is not PRIMARY
    namespace = installation.open_archive(context, request.to)
    link.require(context, request.to)
    # Short enough to leave room for the suffixes of its parts.
    name = Name(namespace, derived(spec.like.name.name, f"_{attempt}", limit=48))
    owner = Owner(table.name.quoted, installation.link_role(namespace, request.to))
    return LAYOUTS[request.layout](replace(spec, relation=name), owner)


def _archive_obstacles(context: Context, job: Job) -> Iterator[ArchiverError]:
    if job.target.server is not PRIMARY:
        if job.partition.is_local:
            yield from sampling(context.primary, job.table.name)
            yield from kept_keys.refusals(context.primary, job.partition.name)
        archive = context.session(job.target.server)
        theirs, ours = servers.facts(archive), servers.facts(context.primary)
        yield from obstacles.of_types(job.types)
        yield from obstacles.of_server(archive.label, theirs, ours)
        yield from obstacles.of_columns(archive.label, theirs, ours, job.outgoing)
        namespace = job.target.relation.schema
        differing = differing_collations(context.primary, archive, namespace, job.schema)
        yield from obstacles.of_collations(archive.label, differing)
        yield from job.layout.refusals()


def obstacle_kinds(table: Table, request: Request) -> frozenset[Obstacle]:
    """Those that stand in the way of a request."""
    kinds = obstacles.WHEN_RELOCATING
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
        names = ", ".join(column.known_as for column in spec.columns(varying))
        yield ArchiverError(
            f"{names} has values over {MAX_SERIES_BYTES} bytes, too wide to index",
            hint="set an order_by without it",
        )


def _rehearse(context: Context, job: Job) -> Iterator[ArchiverError]:
    """Build the target empty and roll back: the server knows best what it cannot do."""
    session = context.session(job.target.server, Purpose.WRITER)
    try:
        with session.transaction(rollback=True):
            if isinstance(layout := job.layout, ArchivedLayout):
                session.run(*types.missing(session, job.types, layout.relation.schema))
                layout.create(session)
                layout.index(session)
                layout.open_for_writes(session)
                layout.apply(session, job.schema.request(context.primary, job.table.name))
            else:
                layout.create(session)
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
