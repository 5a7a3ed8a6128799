"""Exporting one partition: survey a snapshot, write it unless it is there already, and prove it."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

from archiver.archive import late_rows, verify
from archiver.catalog.definition import describe
from archiver.catalog.digest import Digest, row_hash
from archiver.db import Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.pipe import copy_out, metered
from archiver.db.sql import Sql, ident, idents, join, load, raw, sql
from archiver.errors import ArchiverError, DamageError, DisturbedError
from archiver.export import parquet, proof, stamps, values
from archiver.export.manifest import Manifest, PartitionKey, as_columns
from archiver.export.source import Source
from archiver.export.tree import Folder, Tree
from archiver.journal import store
from archiver.report import plural
from archiver.tables.model import Bounds, Table

_OR_REPLACE = "export to another place or, to give up what is there, use `export --replace`"


@dataclass(frozen=True)
class Outcome:
    # "kept": the partition is empty, and the folder has the rows of one that it has replaced.
    kind: Literal["written", "unchanged", "kept"]
    manifest: Manifest


def export(
    context: Context,
    table: Table,
    source: Source,
    tree: Tree,
    *,
    replace: bool = False,
    dry_run: bool = False,
) -> Outcome:
    """See to it that a tree has a partition's present rows. The table must have been claimed.

    What the tree has of that period is replaced only by the same partition, unless `replace`.
    """
    label = table.label(table.span(source.bound))
    tree.storage.require_writable()
    folder, old = _folder_for(table, source, tree)
    reader = context.session(source.server, Purpose.READER)
    with nullcontext() if dry_run else folder.drafting():
        with giving_way(context, reader), reader.transaction(one_snapshot=True):
            late = Digest()
            if source.late:
                late = late_rows.gather(context, source.late, reader, source.projection)
            new, has_nan = _survey(context, reader, table, source)
            written = stamps.writes(reader, source)
            outcome = _decide(folder, old, new, replace)
            if outcome.kind == "written" and source.archived:
                # Damage on the archive must not spread to what may be its only backup.
                verify.prove(reader, source.archived, source.projection.stored.name, label)
            if dry_run:
                return outcome
            if outcome.kind == "written":
                blocks = _sorted_rows(context, reader, table, source, new)
                new = new.holding(new.digest, parquet.write(folder, new, blocks, has_nan))
        if outcome.kind == "written":
            context.report.step(f"{label}: reading {plural(new.rows, 'row')} back")
            proof.commit_proven(context, source.server, folder, new)
            outcome = Outcome("written", new)
        elif outcome.manifest != old:
            folder.commit(outcome.manifest)
    if source.archived and tree.storage.place == table.config.export_to:
        stamps.note(context, table, source.archived, outcome.manifest, written, late)
    return outcome


def _folder_for(table: Table, source: Source, tree: Tree) -> tuple[Folder, Manifest | None]:
    """Where the period has been exported, or is to be, and the manifest there if it is readable."""
    span = table.span(source.bound)
    own, found = tree.new_folder(table, span), None
    for folder in tree.folders(near=span):
        try:
            manifest = folder.manifest()
        except DamageError:
            continue
        if manifest and manifest.span == span:
            own, found = folder, manifest
        elif manifest and (manifest.span.overlaps(span) or folder == own):
            raise ArchiverError(
                f"{folder} has the export of a partition with other bounds",
                detail="A reader of both could get rows twice.",
                hint="export to another place, or move that folder away",
            )
    return own, found


def _survey(
    context: Context, reader: Session, table: Table, source: Source
) -> tuple[Manifest, set[str]]:
    """The manifest of the snapshot, still without files, and the columns that have a NaN."""
    # Readers skip row groups by their largest value, and Parquet does not count NaN as that.
    tests = {c.name: values.misfit(c) for c in source.columns}
    floats = {c.name for c in source.columns if c.parquet.startswith("float")}
    tests |= {name: sql("{} = 'NaN'", ident(name)) for name in floats}
    asked: dict[str, Sql] = {name: test for name, test in tests.items() if test}
    found = reader.row(
        load(
            "export/survey",
            hash=row_hash(as_columns(source.columns)),
            tests=join(sql("bool_or({})", test) for test in (*asked.values(), raw("false"))),
            rows=source.projection.rows(),
        )
    )
    # The scan has locked the table, so this holds from here on.
    stored = source.projection.stored
    if describe(reader, stored.name).columns != stored.columns:
        raise DisturbedError(f"{stored.name} was altered", hint="run the same command again")
    odd = {name for name, is_odd in zip(asked, found.odd, strict=False) if is_odd}
    as_text, key, bounds = odd - floats, table.key, Bounds.parse(source.bound)
    manifest = Manifest(
        id=store.new_id(),
        exported_at=context.now,
        table=str(table.name),
        period=table.calendar.label(table.span(source.bound)),
        key=PartitionKey.model_validate(
            {
                "column": source.key_column,
                "type": key.type,
                "epoch": key.epoch if key.is_epoch else None,
            }
        ),
        lower=bounds.lower,
        upper=bounds.upper,
        columns=tuple(
            c.model_copy(update={"parquet": "string"}) if c.name in as_text else c
            for c in source.columns
        ),
        order_by=source.order_by,
        rows=found.n,
        checksum=str(found.checksum),
        encoding=proof.encoding(reader),
        origin=source.origin,
        files=(),
    )
    return manifest, odd & floats


def _decide(folder: Folder, old: Manifest | None, new: Manifest, replace: bool) -> Outcome:
    """What to do, and the manifest that is to count. Raises rather than lose another's rows."""
    if old is None:
        if not replace and not parquet.is_from(folder, new):
            raise ArchiverError(
                f"{folder} has Parquet files that are not of this partition, and no manifest",
                hint=_OR_REPLACE,
            )
    elif _contents(old) == _contents(new):
        if folder.is_intact(old):
            return Outcome("unchanged", old.model_copy(update={"origin": new.origin}))
    elif not old.origin.is_same_partition(new.origin) and old.rows and not replace:
        if not new.rows:
            return Outcome("kept", old)
        same_installation = old.origin.installation == new.origin.installation
        whose = "an earlier partition" if same_installation else "another installation"
        raise ArchiverError(
            f"{folder} has {plural(old.rows, 'row')} of {whose}, exported on"
            f" {old.exported_at:%Y-%m-%d}",
            detail=f"It may be their only copy. This partition has {plural(new.rows, 'row')}.",
            hint=_OR_REPLACE,
        )
    return Outcome("written", new)


def _contents(manifest: Manifest) -> tuple[Digest, object]:
    return manifest.digest, [(c.name, c.type) for c in manifest.columns]


def _sorted_rows(
    context: Context, reader: Session, table: Table, source: Source, manifest: Manifest
) -> Iterator[bytearray]:
    reader.execute(load("relocate/export_settings"))
    statement = sql(
        "COPY (SELECT * FROM {} ORDER BY {}) TO STDOUT (FORMAT csv)",
        source.projection.rows(),
        idents(source.order_by),
    )
    label, total = table.label(manifest.span), manifest.rows * len(manifest.columns) * 9
    with metered(context, f"{label}: exporting", total, table.config.rate_limit) as meter:
        for block in copy_out(reader, statement):
            meter.count(len(block))
            yield block
