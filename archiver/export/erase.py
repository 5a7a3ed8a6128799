"""Taking rows out of the files under `export_to`, for `erase`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from archiver.catalog.digest import Digest
from archiver.db import PRIMARY, Context, Purpose, UnreachableError
from archiver.db.locks import giving_way
from archiver.db.pipe import copy_out
from archiver.db.sql import Sql, ident, join, load, raw, sql
from archiver.errors import ArchiverError, DamageError
from archiver.export import parquet, proof, source, write
from archiver.export.manifest import Manifest
from archiver.export.reshape import Reshaping, is_export_of
from archiver.export.storage import Storage
from archiver.export.tree import Folder, Tree
from archiver.journal import store
from archiver.tables.model import Table
from archiver.tables.observe import observe, on_users_search_path

S3_LIMIT = "earlier versions of objects, and parts of interrupted uploads, that the bucket keeps"
FOLDER_LIMIT = "the disk blocks of replaced files, and snapshots and copies of the folder"


@dataclass
class Erased:
    rows: dict[str, int] = field(default_factory=dict)  # by period, where there were any
    errors: list[ArchiverError] = field(default_factory=list)  # folders that may still have some
    out_of_reach: str = ""  # what no command of ours can delete there


def erase_exported(context: Context, table: Table, where: str, *, dry_run: bool = False) -> Erased:
    """Leave no file under the table's `export_to` with a row for which `where` holds.

    `where` is SQL as the operator wrote it. It is evaluated on the primary, on the operator's
    search_path, over the exported rows under the table's name and with its present columns. Every
    period is searched, whether or not the database still has it, and drafts are deleted. Call it
    after the deletion: a period that the database has is also brought up to date. A failure
    in one period does not stop the others. The table must have been claimed, unless `dry_run`,
    which only counts. After a kill, the same call finishes the work.
    """
    if table.config.export_to is None:
        return Erased()
    storage = Storage(table.config.export_to)
    erased = Erased(out_of_reach=S3_LIMIT if storage.is_s3 else FOLDER_LIMIT)
    table = observe(context, table.configured)
    for folder in _folders(context, table, storage):
        try:
            if count := _clear(context, table, folder, where, dry_run):
                erased.rows[folder.period] = erased.rows.get(folder.period, 0) + count
            _require_no_others(folder)
        except ArchiverError as error:
            if isinstance(error, UnreachableError) and error.server is PRIMARY:
                raise
            error.message = f"{folder} may still have such rows: {error.message}"
            erased.errors.append(error)
            context.reset()
    return erased


def _clear(context: Context, table: Table, folder: Folder, where: str, dry_run: bool) -> int:
    """Take the matching rows out of one period. Returns how many its files had."""
    if not dry_run:
        folder.settle()
    if (manifest := folder.manifest()) is None:
        return 0
    count, failure = 0, None
    try:
        count = _erase(context, table, folder, manifest, where, dry_run)
    except ArchiverError as error:  # files that are damaged or outdated can yet be written anew
        failure = error
        context.reset()
    if not dry_run and (fresh := _refresh(context, table, folder, manifest)):
        _erase(context, table, folder, fresh, where, dry_run)
    elif failure:
        raise failure
    return count


def _refresh(context: Context, table: Table, folder: Folder, old: Manifest) -> Manifest | None:
    """Export a period again if the database has it with other rows. Returns the new manifest.

    A condition that looks at the table itself no longer finds the rows that it has deleted.
    """
    trash = [t for t in table.trash if table.span(t.bound) == old.span]
    trash.sort(key=lambda trashed: trashed.purge_at or context.now, reverse=True)
    live = [p for p in table.partitions if p.span == old.span and p.tier != "foreign"]
    for rows in chain(
        (source.of_partition(context, table, partition) for partition in live),
        (source.of_trash(context, table, trashed) for trashed in trash),
    ):
        if rows.origin.is_same_partition(old.origin):
            tree = Tree(folder.storage, folder.path.partition("/")[0])
            outcome = write.export(context, table, rows, tree)
            return outcome.manifest if outcome.kind == "written" else None
    return None


def _folders(context: Context, table: Table, storage: Storage) -> Iterator[Folder]:
    """Those in the table's tree, and in any that it had under an earlier name."""
    own = Tree.of(storage, table.name)
    storage.require_writable()
    if not (names := storage.folders("")):
        context.report.warning(f"nothing has been exported to {storage.place}; is it mounted?")
    yield from own.folders()
    for folder in (f for n in names if n != own.path for f in Tree(storage, n).folders()):
        try:
            manifest = folder.manifest()
        except DamageError:
            continue  # another table's, for all that we know
        if manifest and is_export_of(context, table, manifest):
            yield folder


def _require_no_others(folder: Folder) -> None:
    manifest = folder.manifest()
    listed = {file.name for file in manifest.files} if manifest else set()
    others = [name for name in folder.parquet_files() if name not in listed]
    if others and folder.is_settled():
        raise ArchiverError(
            f"no manifest lists {others[0]}", hint="delete that file, or export the period again"
        )


def _erase(
    context: Context, table: Table, folder: Folder, old: Manifest, where: str, dry_run: bool
) -> int:
    """Rewrite one period without the matching rows, if it has any. Returns how many."""
    session, paths = context.session(PRIMARY, Purpose.READER), folder.locate(old)
    delete = _deletion(context, table, old, where)
    kept = Digest()

    def thinned_groups() -> Iterator[int]:
        """Leave what stays of each row group in the inbox, and yield how many rows went."""
        found = Digest()
        for _ in proof.each_group(session, parquet.read(folder.storage, paths, old.columns)):
            found += proof.inbox_digest(session, old.columns)
            with on_users_search_path(session):
                deleted = session.execute(delete).rowcount
            yield deleted
        proof.require_as_listed(session, folder, old, found)

    def staying_rows() -> Iterator[bytearray]:
        nonlocal kept
        copy = sql("COPY (SELECT * FROM {} ORDER BY ctid) TO STDOUT (FORMAT csv)", proof.INBOX)
        for _ in thinned_groups():
            kept += proof.inbox_digest(session, old.columns)
            yield from copy_out(session, copy)

    with proof.inbox(session, old.columns), giving_way(context, session):
        matching = sum(thinned_groups())
    if dry_run or not matching:
        return matching
    new = old.model_copy(update={"id": store.new_id(), "encoding": proof.encoding(session)})
    unmeasured = parquet.lacking_statistics(folder.storage, paths[0])
    with folder.drafting():
        with proof.inbox(session, old.columns), giving_way(context, session):
            files = parquet.write(folder, new, staying_rows(), unmeasured)
        proof.commit_proven(context, PRIMARY, folder, new.holding(kept, files))
    return old.rows - kept.rows


def _deletion(context: Context, table: Table, manifest: Manifest, where: str) -> Sql:
    """The statement that deletes the matching rows from the inbox.

    A column whose values cannot be known is left out, so a condition that needs it fails.
    """
    shape = Reshaping.of(context, table, manifest)
    return load(
        "export/erase",
        inbox=proof.INBOX,
        columns=join(shape.value(c) for c in table.parent.columns if shape.has(c)),
        alias=ident(table.name.name),
        condition=raw(where),
    )
