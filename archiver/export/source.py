"""What is to be exported: the rows of a partition of any tier, or of one in the trash."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from archiver.archive import verify
from archiver.archive.following import StoredSchema
from archiver.archive.projection import Projection, from_archive
from archiver.catalog.definition import Column, ColumnNames, Definition, describe
from archiver.db import PRIMARY, Context, ServerId
from archiver.db.sql import sql
from archiver.errors import ArchiverError
from archiver.export import values
from archiver.export.manifest import ExportedColumn, Origin
from archiver.journal import installation, lineage, store
from archiver.journal.records import ArchivedTable, TrashedTable
from archiver.schema import obstacles, partitions
from archiver.tables.model import Partition, Table
from archiver.trash import local


@dataclass(frozen=True)
class Source:
    bound: str
    server: ServerId
    projection: Projection
    columns: tuple[ExportedColumn, ...]  # each with the Parquet type that suits its own
    key_column: str
    order_by: tuple[str, ...]
    origin: Origin
    archived: ArchivedTable | None = None
    late: Projection | None = None  # of a container's local part


def of_partition(context: Context, table: Table, partition: Partition) -> Source:
    primary, archived = context.primary, partition.archived
    label, own = table.label(partition.span), describe(primary, partition.name)
    if partition.tier == "offline":
        raise ArchiverError(f"{label} is offline", hint="run `archiver online` first")
    kinds = frozenset({obstacles.Obstacle.HIDDEN_ROWS})
    obstacles.refuse(f"export {label}", obstacles.find(primary, own.name, table.name, kinds))
    columns = table.parent.stored_columns
    reading, first = Projection(own, columns), own.oid
    if archived:
        home = store.saved_definition(primary, archived, "home")
        schema = StoredSchema.present(primary, table.name, partition.name, archived)
        reading = _on_archive(context, archived, schema, columns, label)
        reading = replace(reading, with_gathered=partition.late is not None)
        own, first = partitions.as_local(table, own, home), home.definition.oid
    return Source(
        partition.bound,
        archived.archive if archived else PRIMARY,
        reading,
        _exported(context, columns, table.column_names),
        table.key.column,
        partitions.choose_order(primary, table, partition, own),
        origin(context, table, first),
        archived,
        Projection(describe(primary, partition.late), columns) if partition.late else None,
    )


def of_trash(context: Context, table: Table, trashed: ArchivedTable | TrashedTable) -> Source:
    """The rows as they were dropped, with the columns of that day."""
    primary, label = context.primary, table.label(table.span(trashed.bound))
    archived = trashed if isinstance(trashed, ArchivedTable) else None
    if isinstance(trashed, TrashedTable):
        home = saved = local.saved(primary, trashed)
        own: Definition = describe(primary, trashed.relation)
        columns = _in_order(own.columns, saved.names)
        reading = Projection(own, columns)
    else:
        home, saved = (store.saved_definition(primary, trashed, c) for c in ("home", "parked"))
        columns = _in_order(saved.definition.columns, saved.names)
        schema = StoredSchema.saved(primary, trashed)
        stored = {name: entry["definition"]["type"] for name, entry in schema.columns.items()}
        if any(stored.get(column.name) != column.type for column in columns):
            raise ArchiverError(
                f"cannot export {label} from the trash: it was dropped behind a migration",
                hint="put it back with `archiver undrop`; the next run exports and drops it",
            )
        reading = _on_archive(context, trashed, schema, columns, label)
    then = {now: old for old, now in saved.names.now(table.column_names).items()}
    order_by = [then.get(name) for name in partitions.sort_order(table, table.parent)]
    return Source(
        trashed.bound,
        archived.archive if archived else PRIMARY,
        reading,
        _exported(context, columns, saved.names),
        then[table.key.column],
        tuple(filter(None, order_by)),
        origin(context, table, home.definition.oid),
        archived,
    )


def is_superseded(
    context: Context, table: Table, trashed: ArchivedTable | TrashedTable, its: Origin
) -> bool:
    """Whether a partition in the trash has been imported since, and so has a newer self."""
    span, primary = table.span(trashed.bound), context.primary

    def last_local(held: ArchivedTable | TrashedTable) -> int:
        if isinstance(held, TrashedTable):
            return local.saved(primary, held).definition.oid
        return store.saved_definition(primary, held, "home").definition.oid

    others = [
        last_local(t)
        for t in table.trash
        if t.id != trashed.id
        and table.span(t.bound) == span
        and t.purge_at
        and trashed.purge_at
        and t.purge_at > trashed.purge_at
    ]
    if live := table.find(span):
        others.append(
            last_local(live.archived) if live.archived else describe(primary, live.name).oid
        )
    return any(origin(context, table, oid) == its for oid in others)


def origin(context: Context, table: Table, local_oid: int) -> Origin:
    """That of the partition which is, or last was, the local table with this oid."""
    return Origin(
        installation=installation.namespace(context),
        table=table.parent.oid,
        partition=lineage.first(context.primary, local_oid),
    )


def _in_order(columns: Sequence[Column], names: ColumnNames) -> list[Column]:
    return sorted((c for c in columns if not c.virtual), key=lambda c: names.numbers[c.name])


def _on_archive(
    context: Context,
    archived: ArchivedTable,
    schema: StoredSchema,
    columns: Sequence[Column],
    label: str,
) -> Projection:
    stored = verify.stored_definition(context, archived, label)
    reading = from_archive(context.session(archived.archive), stored, schema, columns)
    return replace(reading, lacks_types=True)


def _exported(
    context: Context, columns: Sequence[Column], names: ColumnNames
) -> tuple[ExportedColumn, ...]:
    def form(column: Column) -> str:
        if column.base != "numeric" or column.is_built_in:
            return values.native_form(column.base, column.type)
        query = "SELECT format_type(typbasetype, typtypmod) FROM pg_type WHERE oid = to_regtype({})"
        return values.native_form("numeric", context.primary.value(sql(query, column.type)) or "")

    return tuple(
        ExportedColumn(
            name=c.name, id=names.numbers[c.name], type=c.type, base=c.base, parquet=form(c)
        )
        for c in columns
    )
