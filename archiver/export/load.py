"""Importing one period: load and prove a table out of sight, then swap it for an empty one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.carve import periods
from archiver.carve.cut import new_partitions
from archiver.catalog.definition import Column, Definition, describe
from archiver.catalog.digest import Digest, digest
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way, with_locks
from archiver.db.sql import Sql, join, sql
from archiver.errors import ArchiverError, DamageError, DisturbedError
from archiver.export import parquet, proof
from archiver.export.manifest import Manifest
from archiver.export.reshape import Reshaping, is_export_of
from archiver.export.tree import Folder
from archiver.journal import lineage, store
from archiver.journal.records import Attempt, Location, RetiredSource
from archiver.periods import Span
from archiver.relocate import attempts
from archiver.relocate.engine import relocate
from archiver.relocate.job import Request, creation_lock
from archiver.report import plural
from archiver.rollups import retention
from archiver.schema import clustering, ddl, exchange, obstacles, partitions
from archiver.tables.model import Bounds, Table
from archiver.tables.observe import observe
from archiver.trash.undrop import add_foreign_keys


def check(context: Context, table: Table, manifest: Manifest) -> None:
    """Raise whatever would be refused, short of reading the files."""
    span = manifest.span
    doing = f"import {table.label(span)}"
    obstacles.refuse(doing, _other_columns(table, manifest, Reshaping.of(context, table, manifest)))
    for other in (p for p in table.partitions if p.span.overlaps(span)):
        if other.tier == "offline":
            raise ArchiverError(f"cannot {doing}: it is offline", hint="run `archiver online`")
        if other.span != span or other.tier == "foreign" or other.subpartitioned:
            raise ArchiverError(
                f"cannot {doing}: {other.name} is in its place, and is no plain partition with the"
                " same bounds",
                hint="detach that partition first",
            )
        kinds = obstacles.WHEN_RELOCATING
        in_the_way = obstacles.find(context.primary, other.name, table.name, kinds)
        obstacles.refuse(doing, [*obstacles.of_state(table, other), *in_the_way])
    reader = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, reader):
        _require_empty(reader, table, span)


def rehearse(context: Context, table: Table, folder: Folder, manifest: Manifest) -> None:
    """For a dry run: load and prove the rows in a transaction that is rolled back."""
    writer = context.session(PRIMARY, Purpose.WRITER)
    paths, layout = folder.locate(manifest), _layout(context, table, manifest.span, store.new_id())
    with giving_way(context, writer), writer.transaction(rollback=True):
        layout.create(writer)
        _fill(context, table, layout, folder, manifest, paths)


def load(context: Context, table: Table, folder: Folder, manifest: Manifest) -> None:
    """Import the files of a manifest. The table must have been claimed, and `check` passed."""
    span, id_, paths = manifest.span, store.new_id(), folder.locate(manifest)
    writer, layout = context.session(PRIMARY, Purpose.WRITER), _layout(context, table, span, id_)
    bound, staged = layout.spec.like.bound or "", layout.relation
    source = RetiredSource(Location(PRIMARY, exchange.retired_name(id_)))
    attempt = Attempt(id_, bound, source, Location(PRIMARY, staged), "building", context.now)
    with attempts.undone_on_failure(context, table, attempt):
        with writer.transaction():
            writer.execute(creation_lock(id_))
            layout.create(writer)
        _fill(context, table, layout, folder, manifest, paths)
        writer.execute(sql("VACUUM (FREEZE, ANALYZE, TRUNCATE false) {}", staged))
        add_foreign_keys(context, table.name, staged, bound)
        if is_export_of(context, table, manifest):
            context.primary.execute(lineage.continues(staged, manifest.origin.partition))
        _swap(context, table, layout, span, id_)


def _other_columns(table: Table, manifest: Manifest, shape: Reshaping) -> Iterator[ArchiverError]:
    hint = (
        "import it into a table with the manifest's columns, and insert the rows from there;"
        " the manual shows how"
    )
    for name in shape.surplus:
        yield ArchiverError(f"the export has a column {name}, which the table lacks", hint=hint)
    for column in table.parent.columns:
        if shape.is_retyped(column):
            then = shape.stored[column.name].type
            yield ArchiverError(f"{column.name} is {column.type}, but was {then}", hint=hint)
        elif not column.generated and not shape.has(column):
            yield ArchiverError(f"nothing shows what its rows have in {column.name}", hint=hint)
    key, theirs = table.key, manifest.key
    stored = shape.stored.get(key.column)
    if not stored or (stored.name, key.epoch) != (theirs.column, theirs.epoch or "s"):
        unit = f' with epoch = "{theirs.epoch}"' if theirs.epoch else ""
        yield ArchiverError(f"the export was partitioned by {theirs.column}{unit}", hint=hint)


def _require_empty(session: Session, table: Table, span: Span) -> None:
    inside = table.bounds_for(span).condition(table.key)
    for holder in (p for p in table.children if p.span.overlaps(span)):
        if session.has_rows(sql("{} WHERE {}", holder.name, inside)):
            raise ArchiverError(
                f"cannot import {table.label(span)}: the period has rows, in {holder.name}",
                detail="Nothing was imported.",
                hint="only an empty or missing period can be imported; move those rows aside first",
            )


def _layout(context: Context, table: Table, span: Span, attempt: str) -> Local:
    """A hot partition like the empty one that is there, or like any new one."""
    primary = context.primary
    if partition := table.find(span):
        like = describe(primary, partition.name)
        if partition.archived:
            home = store.saved_definition(primary, partition.archived, "home")
            like = partitions.as_local(table, like, home)
        like = clustering.as_hot(primary, table, partition, like)
        like = partitions.in_existing_tablespaces(context, table, like)
    else:
        [like] = new_partitions(primary, table, [span])
    bounds, order_by = Bounds.parse(like.bound or ""), (table.key.column,)
    return Local(TableSpec(exchange.staged_name(attempt), like, table.key, bounds, order_by))


def _fill(
    context: Context,
    table: Table,
    layout: Local,
    folder: Folder,
    manifest: Manifest,
    paths: Sequence[str],
) -> None:
    """Load and index the new table. Prove the files against the manifest, and it against them."""
    writer, shape = context.session(PRIMARY, Purpose.WRITER), Reshaping.of(context, table, manifest)
    # A generated column is computed again, and must come out as it was exported.
    proven = [c for c in layout.columns if (c.name in shape.stored or not c.generated)]
    rows = _reshaped(shape, proven)
    insert = ddl.copy_rows(layout.relation, rows, layout.columns)
    in_files = expected = Digest()
    context.report.step(f"{table.label(manifest.span)}: loading {plural(manifest.rows, 'row')}")
    with proof.inbox(writer, manifest.columns):
        for _ in proof.each_group(writer, parquet.read(folder.storage, paths, manifest.columns)):
            in_files += proof.inbox_digest(writer, manifest.columns)
            expected += digest(writer, rows, proven)
            writer.execute(insert)
    proof.require_as_listed(writer, folder, manifest, in_files)
    if (found := digest(writer, sql("{}", layout.relation), proven)) != expected:
        raise DamageError(
            f"the table that was loaded from {folder} has {found.difference(expected)}",
            detail="Nothing was imported.",
            hint="does a generated column have another expression here?",
        )
    layout.index(writer)
    layout.open_for_writes(writer)


def _reshaped(shape: Reshaping, columns: Sequence[Column]) -> Sql:
    return sql("(SELECT {} FROM {}) AS archiver_rows", join(map(shape.value, columns)), proof.INBOX)


def _swap(context: Context, table: Table, layout: Local, span: Span, attempt: str) -> None:
    """Give the period an empty local partition, if it has none, and put the new table there."""
    parent, label = table.parent, table.label(span)
    table = observe(context, table.configured)
    _require_empty(context.primary, table, span)
    if not table.find(span):
        periods.carve(context, table, span)
    elif table.at(span).archived:
        relocate(context, table, Request("restore", span, PRIMARY, tier="hot"))
    table = observe(context, table.configured)
    partition = table.at(span)
    empty: Definition = describe(context.primary, partition.name)
    like = replace(layout.spec.like, name=empty.name, bound=empty.bound)
    exchange.spare_default(context, table, partition.bound)
    statements = [
        ddl.detach(table.name, empty.name),
        sql("DROP TABLE {}", empty.name),
        *exchange.install(
            context.primary, table, layout.relation, like, layout.indexes, empty.indexes
        ),
        store.CLUSTERED.delete(parent=table.name, bound=partition.bound),
        *retention.restored(context.primary, table, span),
    ]

    def hand_over(session: Session) -> None:
        if describe(session, table.name) != parent or describe(session, empty.name) != empty:
            raise DisturbedError(
                f"{label} was altered meanwhile", hint="run the same command again"
            )
        _require_empty(session, table, span)
        if not session.execute(store.ATTEMPTS.delete(id=attempt, state="building")).rowcount:
            raise ArchiverError(f"another archiver has abandoned the work on {label}")
        session.run(*statements)

    with_locks(context, f"importing {label}", exchange.locked_with(table, empty.name), hand_over)
