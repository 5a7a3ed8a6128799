"""Finding a configured table on the primary, and reading its partitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg import errors

from archiver.catalog.definition import (
    CLUSTERED_MARK,
    ColumnNames,
    Definition,
    describe,
    follow_renames,
)
from archiver.config import TableConfig
from archiver.db import Context, DatabaseError, Session, UnreachableError
from archiver.db.sql import Name, Sql, ident, load, sql
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import store
from archiver.journal.records import ArchivedTable, MovedKeys
from archiver.periods import END, EPOCH_TYPES, TIME_TYPES, Calendar, Key, Span
from archiver.tables.model import CATCH_ALL_MARK, Bounds, ConfiguredTable, Partition, Table, Tier


@contextmanager
def on_users_search_path(session: Session) -> Iterator[None]:
    """A transaction in which names mean what the operator expects them to."""
    with session.transaction():
        session.execute(load("catalog/users_search_path"))
        yield


def _resolve(session: Session, name: str) -> Any:
    try:
        with on_users_search_path(session):
            is_it = sql("c.oid = pg_catalog.to_regclass({})", name)
            return session.row(load("catalog/resolve", is_it=is_it))
    except DatabaseError as error:
        if not error.is_a(errors.InsufficientPrivilege):
            raise
    # `init` has to find the table before it can grant us the way into its schema.
    is_it = sql("ARRAY[n.nspname, c.relname] = parse_ident({})::name[]", name)
    return session.row(load("catalog/resolve", is_it=is_it))


def find(context: Context, name: str, config: TableConfig) -> ConfiguredTable:
    """Look a table up by the name that the operator wrote. Raises ConfigError if there is none."""
    hint = "check the name; quote it as in SQL if it has capitals or spaces"
    try:
        row = _resolve(context.primary, name)
    except DatabaseError as error:
        if error.is_a(errors.SyntaxError, errors.InvalidName, errors.FeatureNotSupported):
            raise ConfigError(f"{name!r} is not a table name", hint=hint) from None
        raise
    if row is None or row.kind not in "rp":
        raise ConfigError(f"there is no table {name} on the primary", hint=hint)
    table = Name(row.schema, row.name)
    return ConfiguredTable(config, table, row.oid, row.kind, row.key_number, row.server_zone)


def configured(
    context: Context, only: str | None = None
) -> tuple[list[ConfiguredTable], list[ArchiverError]]:
    """The configured tables, or the one that is asked for, and the names that led nowhere."""
    wanted = find(context, only, TableConfig()) if only is not None else None
    found: dict[int, ConfiguredTable] = {}
    failures: list[ArchiverError] = []
    for name, config in context.config.tables.items():
        try:
            table = find(context, name, config)
        except UnreachableError:
            raise
        except ArchiverError as error:
            failures.append(error)
            continue
        if table.oid in found:
            raise ConfigError(f"{table.name} is configured twice", hint=f"remove [tables.{name!r}]")
        found[table.oid] = table
    if wanted is None:
        return list(found.values()), failures
    if wanted.oid not in found:
        raise ConfigError(f"{wanted.name} is not configured", hint=f'add [tables."{wanted.name}"]')
    return [found[wanted.oid]], []


def partition_key(parent: Definition, column: str, config: TableConfig) -> Key:
    """A column as a partition key. Raises unless it is a time in a known unit."""
    kind = parent.column(column).base
    if kind not in (*EPOCH_TYPES, *TIME_TYPES):
        raise ArchiverError(
            f"{parent.name}: {column} is {parent.column(column).type}, which is not a time",
            hint="the key must be a timestamp, timestamptz or date, or an epoch that is integer,"
            " bigint or double precision",
        )
    if kind == "int8" and config.epoch is None:
        raise ConfigError(
            f"{parent.name}: the unit of the bigint key {column} is unknown",
            hint='set epoch = "s", "ms", "us" or "ns" for this table',
        )
    key = Key(column, kind, config.epoch or "s")
    if config.epoch and (not key.is_epoch or (kind == "int4" and config.epoch != "s")):
        raise ConfigError(
            f'{parent.name}: epoch = "{config.epoch}" does not fit {column}, which is'
            f" {parent.column(column).type}",
            hint="remove epoch from this table",
        )
    return key


def observe(context: Context, found: ConfiguredTable) -> Table:
    """Read a table's present state. It needs only the primary."""
    if found.kind != "p":
        raise ArchiverError(
            f"{found.name} is not partitioned",
            hint=f"convert it with `archiver partition {found.name} --key COLUMN`",
        )
    if found.key_number is None:
        raise ArchiverError(
            f"{found.name} is not partitioned by range on one column",
            hint="only such tables can be managed; remove it from the configuration",
        )
    session, config = context.primary, found.config
    parent = describe(session, found.name)
    key_column = next(column.name for column in parent.columns if column.number == found.key_number)
    key = partition_key(parent, key_column, config)
    copies = store.COPIES.read(session, parent=found.name)
    names = column_names(session, found.name)
    schema_hash = session.value(sql("SELECT archiver.schema_hash({})", found.name.quoted))
    children = list(_children(session, parent, key, copies, schema_hash))
    ranges = sorted((p for p in children if p.bound != "DEFAULT"), key=lambda p: p.span)
    partitions = [p for p in ranges if not p.is_catch_all]
    spans = [partition.span for partition in partitions if not partition.is_group]
    _refuse_wrong_epoch(found.name, key, partitions)
    moved = store.MOVED_KEYS.document(session, MovedKeys, "keys", parent=found.name)
    return Table(
        found,
        parent,
        Calendar.infer(key, spans, config.timezone, config.interval, found.server_zone),
        tuple(partitions),
        default=next((p for p in children if p.bound == "DEFAULT"), None),
        moved_keys=tuple(follow_renames(moved.indexes, moved.names.now(names))) if moved else (),
        trash=(
            *(archived for archived in copies if archived.state == "trash"),
            *(t for t in store.TRASH.read(session, parent=found.name) if t.bytes is not None),
        ),
        attempts=tuple(store.ATTEMPTS.read(session, parent=found.name)),
        catch_alls=tuple(p for p in ranges if p.is_catch_all),
        column_names=names,
        schema_hash=schema_hash,
    )


def column_names(session: Session, parent: Name) -> ColumnNames:
    """A parent's present columns, with the ids by which they can be found after a rename."""
    query = "SELECT name, id FROM archiver.column_ids({}) WHERE name IS NOT NULL"
    return ColumnNames(dict(session.rows(sql(query, parent.quoted))))


def _refuse_wrong_epoch(table: Name, key: Key, partitions: Sequence[Partition]) -> None:
    """With the wrong unit, this month's data could look decades past drop_after."""
    bounded = [p for p in partitions if "VALUE)" not in p.bound]
    if key.is_epoch and bounded and not key.is_plausible(bounded[-1].span.end):
        raise ConfigError(
            f'{table}: with epoch = "{key.epoch}", the newest partition, {bounded[-1].name},'
            " lies in no plausible year",
            hint="set epoch to the unit that the key counts in",
        )


def _children(
    session: Session,
    parent: Definition,
    key: Key,
    copies: Sequence[ArchivedTable],
    schema_hash: str,
) -> Iterator[Partition]:
    live = {archived.name: archived for archived in copies if archived.state == "live"}
    offline = {archived.stand_in: archived for archived in copies if archived.state == "offline"}
    clustered = {found.bound: found for found in store.CLUSTERED.read(session, parent=parent.name)}
    marks = {"clustered_mark": CLUSTERED_MARK, "catch_all_mark": CATCH_ALL_MARK}
    query = load("catalog/partitions", parent=parent.name.quoted, **marks)
    for row in session.rows(query):
        tier: Tier
        if row.kind == "f" or row.foreign_part:
            archived = live.get(row.remote)
            tier = "archived" if archived else "foreign"
        else:
            archived = offline.get(row.oid)
            tier = "offline" if archived else "clustered" if row.clustered else "hot"
        bounds = Bounds(None, None) if row.bound == "DEFAULT" else Bounds.parse(row.bound)
        yield Partition(
            Name(row.schema, row.name),
            row.bound,
            bounds.span(key),
            tier,
            archived,
            drifted=archived is not None and archived.shape != schema_hash,
            server=row.server,
            unguarded=tier == "archived" and row.unguarded,
            subpartitioned=row.kind == "p" and not row.is_container,
            detaching=row.detaching,
            bytes=row.bytes,
            estimated_rows=row.estimated_rows,
            xid_age=row.xid_age,
            frozen=row.frozen,
            unanalyzed=row.unanalyzed,
            has_bounds_check=row.has_bounds_check,
            keys=tuple(map(frozenset, row.keys)),
            is_catch_all=row.is_catch_all,
            sealed=row.sealed,
            tablespace=row.tablespace,
            clustered=clustered.get(row.bound) if tier == "clustered" else None,
            foreign_part=row.foreign_part and Name(*row.foreign_part),
            late=row.late_part and Name(*row.late_part),
            id_column=row.id_column,
        )


def bounds_of_children(session: Session, parent: Name) -> dict[Name, str]:
    """The bound of each partition of any partitioned table."""
    rows = session.rows(load("catalog/children", parent=parent.quoted))
    return {Name(row.schema, row.name): row.bound for row in rows}


def occupied(session: Session, rows: Sql, key: Key) -> list[tuple[Span, int]]:
    """Where the rows of a FROM item lie: first and last instant, and count, by quarter of a day."""
    if key.is_epoch:
        quarter = sql("floor({} / {})", ident(key.column), 21600 * key.per_second)
    elif key.type == "date":
        quarter = ident(key.column)
    else:
        quarter = sql("date_bin('6 hours', {}, '2000-01-01')", ident(key.column))
    query = sql(
        "SELECT min({key})::text AS first, max({key})::text AS last, count(*) AS n"
        " FROM {rows} GROUP BY {quarter}",
        key=ident(key.column),
        rows=rows,
        quarter=quarter,
    )
    return [
        (Span(key.instant(row.first or "MAXVALUE"), key.instant(row.last or "MAXVALUE")), row.n)
        for row in session.rows(query)
    ]


def strays(context: Context, table: Table) -> list[tuple[Span, int]]:
    """Where the rows of the catch-alls and the default partition lie."""
    local = [p for p in table.fallbacks if p.is_local and not p.sealed]
    return [at for p in local for at in occupied(context.primary, sql("{}", p.name), table.key)]


def whereabouts(found: Sequence[tuple[Span, int]]) -> str:
    """In words, where the rows of `strays` begin."""
    first = min(span.start for span, _ in found)
    return "with a NULL or endless time" if first == END else f"the first at {first:%Y-%m-%d}"
