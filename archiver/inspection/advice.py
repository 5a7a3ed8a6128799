"""All that `inspect` has to say about one table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from psycopg import errors

from archiver.archive.layouts import keys
from archiver.archive.layouts.base import TableSpec
from archiver.catalog.definition import Definition, Index, describe
from archiver.db import DatabaseError, Session
from archiver.db.sql import load, sql
from archiver.inspection import route, sample, times, usage
from archiver.inspection.candidates import Candidate, as_table
from archiver.inspection.estimate import Estimator
from archiver.inspection.route import Route
from archiver.inspection.usage import Usage
from archiver.periods import Key
from archiver.schema import partitions
from archiver.tables.model import Bounds, Partition, Table
from archiver.tables.observe import bounds_of_children

Setting = str | bool | list[str]


@dataclass(frozen=True)
class Advice:
    name: str  # as in SQL
    bytes: int
    rows: int
    partitioned: bool
    time_column: str
    epoch: str | None
    order_by: list[str]
    route: Route
    changes: list[str]
    estimated_bytes: dict[str, int]  # in the tablespace, and in each layout that could take it
    unestimated: str | None  # why there are none
    settings: dict[str, Setting]  # for its section of the configuration
    grants: list[str]  # the statements, beyond those of `init`, that our role needs
    extensions: list[str]  # the statements that install those that its archive needs
    superuser: str | None  # its owner, if that is one


def advise(
    session: Session, candidate: Candidate, role: str, tablespace: str, effort: float
) -> Advice | None:
    """None if the table has no time. `effort`, up to 1, scales the sample."""
    parent, unestimated = describe(session, candidate.name), None
    try:
        probe = times.probe(session, candidate, parent)
    except DatabaseError as error:
        if not error.is_a(errors.InsufficientPrivilege):  # which row security raises too
            raise
        probe, unestimated = times.unread(candidate), error.message
    found, key = candidate.found, _partition_key(session, candidate, parent, probe)
    if key is None:
        found, key = replace(found, key_number=None), times.choose(parent, probe)
    if key is None:
        return None
    table = as_table(session, found, parent, key)
    spec = _spec(session, candidate, table, is_readable=unestimated is None)
    used = usage.observe(session, candidate, table)
    way = route.decide(session, table, used)
    wanted = [i for i in used.used_indexes if not partitions.is_replaced_by_brin(i, spec.order_by)]
    unshippable = session.column(load("inspection/unshippable_indexes", table=found.oid))
    kept = [index for index in wanted if index.name not in unshippable]
    sizes: dict[str, int] = {}
    if probe.rows and not unestimated:
        taken = sample.take(session, candidate, table, spec.order_by, probe, effort)
        if taken.rows:
            sizes = _sizes(session, Estimator(taken, used.index_bytes), table, spec, way, kept)
    changes = [
        *route.changes(session, table, way, bool(probe.null_shares.get(key.column))),
        *_reasons_for_settings(table, way, used, kept, spec),
    ]
    needs = session.row(load("inspection/needs", table=found.oid, role=role))
    return Advice(
        session.value(sql("SELECT format('%I.%I', {}, {})", table.name.schema, table.name.name)),
        candidate.bytes,
        probe.rows,
        found.kind == "p",
        key.column,
        key.epoch if key.is_epoch else None,
        list(spec.order_by),
        way,
        [] if way.name == "none" else changes,
        sizes,
        None if sizes else unestimated or "the sample has no rows",
        dict(_settings(spec, way, used, kept, tablespace)),
        needs.grants,
        session.column(load("inspection/extensions", table=found.oid)),
        needs.superuser,
    )


def _partition_key(
    session: Session, candidate: Candidate, parent: Definition, probe: times.Probe
) -> Key | None:
    """The column on which a table is partitioned already, if that is a time."""
    column = next((c for c in parent.columns if c.number == candidate.found.key_number), None)
    if column is None:
        return None
    bounds = map(Bounds.parse, set(bounds_of_children(session, parent.name).values()) - {"DEFAULT"})
    values = [*map(repr, probe.medians.get(column.name, [])), *(b.upper for b in bounds if b.upper)]
    return times.as_key(column, values)


def _spec(session: Session, candidate: Candidate, table: Table, *, is_readable: bool) -> TableSpec:
    """What a move would make of the largest partition."""
    largest = max(candidate.leaves, key=lambda leaf: leaf.pages)
    like = describe(session, largest.name)
    source = largest.name if largest.readable else table.name
    # Rows are counted only in a partition that is local, so any other tier keeps them unread.
    partition = Partition(source, "", table.children[0].span, "hot" if is_readable else "foreign")
    order_by = partitions.choose_order(session, table, partition, like)
    return TableSpec(table.name, like, table.key, Bounds(None, None), order_by)


def _sizes(
    session: Session,
    estimator: Estimator,
    table: Table,
    spec: TableSpec,
    way: Route,
    kept: list[Index],
) -> dict[str, int]:
    """A table with no route gets them all, to show what removing its obstacles would bring."""
    sizes = {"tablespace": estimator.rows(spec.like.indexes)}
    if way.name != "tablespace":
        indexed = [key for key in spec.keys if not keys.can_look_up(spec, key)]
        sizes["rows"] = estimator.rows([*indexed, *kept])
        if not indexed and route.allows_columnar(session, table):
            sizes["columnar"] = estimator.columnar(spec.series, spec.key.column)
    return sizes


def _settings(
    spec: TableSpec, way: Route, used: Usage, kept: list[Index], tablespace: str
) -> Iterator[tuple[str, Setting]]:
    if way.name == "none":
        return
    if spec.key.is_epoch:
        yield "epoch", spec.key.epoch
    yield "order_by", list(spec.order_by)
    if used.partition_maker:
        yield "create_partitions", False
    if way.name == "tablespace":
        yield "tablespace", tablespace
        yield "cluster_after", "1 month"
        return
    yield "archive_after", "3 months"
    if kept:
        yield "keep_indexes", [index.name or "" for index in kept]
    if used.joined:
        yield "remote_estimates", True


def _reasons_for_settings(
    table: Table, way: Route, used: Usage, kept: list[Index], spec: TableSpec
) -> Iterator[str]:
    if used.partition_maker:
        yield f"{used.partition_maker} goes on making its partitions"
    elif table.configured.kind == "p" and not table.catch_alls:
        yield "archiver makes its partitions; if something else does, set create_partitions = false"
    if way.name != "archive":
        return
    shed = [
        index
        for index in table.parent.indexes
        if not (index.enforces or index in kept)
        and not partitions.is_replaced_by_brin(index, spec.order_by)
    ]
    if unused := ", ".join(i.name or "" for i in shed if i not in used.used_indexes):
        yield f"archived partitions go without indexes that were not seen in use: {unused}"
    if missed := ", ".join(i.name or "" for i in shed if i in used.used_indexes):
        yield (
            f"queries that use {missed} will fetch the archived rows to test them, since"
            " postgres_fdw sends no condition on functions and types that are not built in"
        )
    if used.joined:
        yield (
            "queries join it, so the planner asks the archive (remote_estimates); those not"
            " bounded by constant times then need the archive to be up"
        )
