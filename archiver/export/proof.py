"""Reading files back into a server, so that their digest is taken just as a table's is.

Only one row group is there at a time, in a temporary table. What is proven is thus the very way by
which `import` would bring the rows back.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from archiver.catalog.digest import Digest, digest
from archiver.db import Context, Purpose, ServerId, Session, in_parallel
from archiver.db.pipe import copy_in
from archiver.db.sql import Name, ident, join, sql
from archiver.errors import ArchiverError, DamageError
from archiver.export import parquet, values
from archiver.export.manifest import ExportedColumn, Manifest, as_columns
from archiver.export.storage import Storage
from archiver.export.tree import DAMAGE_HINT, Folder

INBOX = Name("pg_temp", "archiver_exported")
_BLOCK_BYTES = 256 << 10


@contextmanager
def inbox(session: Session, columns: Sequence[ExportedColumn]) -> Iterator[None]:
    """INBOX exists within the block."""
    typed = join(sql("{} {}", ident(c.name), values.server_type(c)) for c in columns)
    drop = sql("DROP TABLE IF EXISTS {}", INBOX)
    session.run(drop, sql("CREATE TABLE {} ({})", INBOX, typed))
    try:
        yield
    except BaseException:
        session.close()  # which drops it, even in the middle of a COPY
        raise
    with suppress(ArchiverError):
        session.execute(drop)


def each_group(session: Session, groups: Iterable[memoryview]) -> Iterator[None]:
    """Put each row group in INBOX in turn, in its order."""
    for text in groups:
        session.execute(sql("TRUNCATE {}", INBOX))
        blocks = (text[n : n + _BLOCK_BYTES] for n in range(0, len(text), _BLOCK_BYTES))
        copy_in(session, sql("COPY {} FROM STDIN (FORMAT csv)", INBOX), blocks)
        yield


def inbox_digest(session: Session, columns: Sequence[ExportedColumn]) -> Digest:
    return digest(session, sql("{}", INBOX), as_columns(columns))


def read_back(
    context: Context,
    server: ServerId,
    storage: Storage,
    paths: Sequence[str],
    columns: Sequence[ExportedColumn],
) -> Digest:
    """The digest of the rows in some files. Two sessions share the work."""
    first, second = (context.session(server, p) for p in (Purpose.WRITER, Purpose.HELPER))

    def half(session: Session, n: int) -> Digest:
        groups = parquet.read(storage, paths, columns, (n, 2))
        with inbox(session, columns):
            return sum(
                (inbox_digest(session, columns) for _ in each_group(session, groups)), Digest()
            )

    return sum(in_parallel(lambda: half(first, 0), lambda: half(second, 1), [second]), Digest())


def encoding(session: Session) -> str:
    return str(session.value("SHOW server_encoding"))


def require_as_listed(session: Session, folder: Folder, manifest: Manifest, found: Digest) -> None:
    """Raise unless files that were read back on a server have the rows that the manifest lists."""
    # In another encoding text has other hashes. The files' SHA-256 has to do there.
    comparable = manifest.encoding == encoding(session)
    if found.rows != manifest.rows or (comparable and found != manifest.digest):
        raise DamageError(
            f"{folder} does not match its manifest: it has {found.difference(manifest.digest)}",
            hint=DAMAGE_HINT,
        )


def commit_proven(context: Context, server: ServerId, folder: Folder, manifest: Manifest) -> None:
    """Read a manifest's drafts back, and let them count if they have exactly its rows."""
    paths = [folder.draft(manifest.id, file.name) for file in manifest.files]
    found = read_back(context, server, folder.storage, paths, manifest.columns)
    if found != manifest.digest:
        raise DamageError(
            f"what was written to {folder} is not identical: it has"
            f" {found.difference(manifest.digest)}",
            detail="It has been deleted, and nothing else was changed.",
            hint="check the hardware there, then run the same command again",
        )
    folder.commit(manifest)
