"""Writing a stream of rows as Parquet, and reading it back, a row group at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from archiver.errors import DamageError
from archiver.export import values
from archiver.export.manifest import ExportedColumn, ExportedFile, Manifest
from archiver.export.storage import Storage
from archiver.export.tree import DAMAGE_HINT, Folder

# Of CSV. It bounds our memory, and is what a reader can skip by the statistics.
GROUP_BYTES = 4 << 20
# S3 renames by copying, which it does for 5 GB at most.
FILE_BYTES = 2 << 30
# A file's footer is held in memory, and has an entry for each column of each row group.
FILE_CHUNKS = 10_000
ORIGIN_KEY = b"archiver.origin"

_READING = {"page_checksum_verification": True, "pre_buffer": False}
_COUNTED = ("int16", "int32", "int64", "date", "time", "timestamp", "timestamptz")


def write(
    folder: Folder,
    manifest: Manifest,
    blocks: Iterable[bytearray],
    without_statistics: Collection[str],
) -> list[ExportedFile]:
    """Write blocks of CSV as the drafts of a manifest's files: at least one, even for no rows."""
    columns, storage, files = manifest.columns, folder.storage, list[ExportedFile]()
    schema = values.arrow_schema(columns)
    schema = schema.with_metadata({ORIGIN_KEY: manifest.origin.model_dump_json()})
    options = {
        "compression": "zstd",
        "compression_level": 3,
        "write_statistics": [c.name for c in columns if c.name not in without_statistics],
        "use_dictionary": [c.name for c in columns if c.parquet in ("string", "uuid")],
        "column_encoding": {
            c.name: "DELTA_BINARY_PACKED" for c in columns if c.parquet in _COUNTED
        },
        "store_decimal_as_integer": True,
        "write_page_checksum": True,
    }
    groups = _grouped(blocks)
    group = next(groups, None)
    while group or not files:
        name, rows = f"part-{len(files)}.parquet", 0
        path = folder.draft(manifest.id, name)
        with (
            storage.writing(path) as file,
            parquet.ParquetWriter(file, schema, **options) as writer,
            ThreadPoolExecutor(1) as pool,
        ):
            is_full, chunks = False, 0
            while group and not is_full:
                # The server goes on sending while a group is being encoded.
                encoded: Future[int] = pool.submit(_write_group, writer, group, columns)
                group = next(groups, None)
                rows += encoded.result()
                chunks += len(columns)
                is_full = file.tell() >= FILE_BYTES or chunks >= FILE_CHUNKS
        size = storage.sizes(folder.path)[path.rpartition("/")[2]]
        files.append(ExportedFile(name=name, rows=rows, bytes=size, sha256=storage.sha256(path)))
    return files


def _grouped(blocks: Iterable[bytearray]) -> Iterator[list[bytearray]]:
    group, size = [], 0
    for block in filter(None, blocks):
        group.append(block)
        size += len(block)
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _write_group(writer: Any, group: list[bytearray], columns: Sequence[ExportedColumn]) -> int:
    table = values.from_csv(group, columns)
    writer.write_table(table)
    return int(table.num_rows)


def read(
    storage: Storage,
    paths: Sequence[str],
    columns: Sequence[ExportedColumn],
    share: tuple[int, int] = (0, 1),
) -> Iterator[memoryview]:
    """The row groups of some files as CSV. With a `share` of (1, 2), the second of every two."""
    for path in paths:
        with storage.reading(path) as file:
            try:
                with closing(parquet.ParquetFile(file, **_READING)) as opened:
                    if not opened.schema_arrow.equals(values.arrow_schema(columns)):
                        raise pa.ArrowInvalid("Its columns are not those of the manifest.")
                    for n in range(share[0], opened.num_row_groups, share[1]):
                        yield values.to_csv(opened.read_row_group(n, use_threads=False), columns)
            except pa.ArrowInvalid as error:
                raise DamageError(
                    f"{storage.shown(path)} is damaged, or is another file",
                    detail=str(error),
                    hint=DAMAGE_HINT,
                ) from None


def is_from(folder: Folder, manifest: Manifest) -> bool:
    """Whether every file in a folder says itself that it is of the same partition as a manifest."""
    for name in folder.parquet_files():
        with folder.storage.reading(folder.at(name)) as file:
            try:
                said = parquet.read_schema(file).metadata or {}
            except pa.ArrowInvalid:
                return False
        if said.get(ORIGIN_KEY) != manifest.origin.model_dump_json().encode():
            return False
    return True


def lacking_statistics(storage: Storage, path: str) -> set[str]:
    """The columns that a file with rows was written `without_statistics` for."""
    with storage.reading(path) as file:
        group = parquet.read_metadata(file).row_group(0)
    columns = map(group.column, range(group.num_columns))
    return {column.path_in_schema for column in columns if not column.is_stats_set}
