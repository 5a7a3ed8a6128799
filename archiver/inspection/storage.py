"""Laying values out as PostgreSQL does on disk, and compressing that as btrfs does."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from archiver.catalog.definition import Column
from archiver.inspection.sample import Values

PAGE = 8192
PAGE_HEADER = 24
TOAST_CHUNK = 1996
# btrfs compresses each 128 kB of a file on its own, and stores it in whole sectors.
EXTENT = 128 << 10
SECTOR = 4096
ZSTD_LEVEL = 3

_TUPLE_HEADER = struct.Struct("<IIIHHHHHB")
_ANY_XID = 0x0A0B0C0D


def stored(column: Column, value: bytes, *, in_array: bool = False) -> bytes:
    """A value in the binary format of COPY, as a little-endian server stores it."""
    if column.length > 0 and column.base != "other":
        return value[::-1] if column.length <= 8 else value
    if column.base == "numeric":  # its four fields of 16 bits share one
        value = value[3:4] + value[7:8] + value[8:]
    if in_array:
        return _padded(((len(value) + 4) << 2).to_bytes(4, "little") + value, 4)
    if len(value) < 127:
        return bytes([(len(value) + 1) << 1 | 1]) + value
    return ((len(value) + 4) << 2).to_bytes(4, "little") + value


def fields(columns: Sequence[Column], values: Values) -> bytes:
    """The data of a tuple: the values that are not NULL, each aligned."""
    data = b""
    for column, value in zip(columns, values, strict=True):
        if value is not None:
            if column.length in (2, 4, 8):
                data += bytes(-len(data) % column.length)
            data += stored(column, value)
    return data


def null_bitmap(values: Sequence[bytes | None]) -> bytes:
    if None not in values:
        return b""
    bits = sum(1 << n for n, value in enumerate(values) if value is not None)
    return bits.to_bytes((len(values) + 7) // 8, "little")


def heap(tuples: Iterable[tuple[bytes, bytes]]) -> tuple[bytes, list[bytes]]:
    """The pages of a table with these null bitmaps and data, and the ctid of each tuple."""
    pages: list[bytes] = []
    items: list[bytes] = []
    ctids, free = [], PAGE - PAGE_HEADER
    for nulls, data in tuples:
        start = (_TUPLE_HEADER.size + len(nulls) + 7) & ~7
        needed = ((start + len(data) + 7) & ~7) + 4
        if items and needed > free:
            pages.append(_page(items))
            items, free = [], PAGE - PAGE_HEADER
        ctid = (len(pages) >> 16, len(pages) & 0xFFFF, len(items) + 1)
        header = _TUPLE_HEADER.pack(_ANY_XID, 0, 0, *ctid, 1, 0x0B00, start)
        items.append(_padded(header + nulls, 8) + data)
        ctids.append(header[12:18])
        free -= needed
    return b"".join([*pages, _page(items)]), ctids


def btree(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    """The leaves of a btree with these ctids and keys, which are in order."""

    def leaves() -> Iterator[bytes]:
        items: list[bytes] = []
        used = 0
        for ctid, key in entries:
            if used > 0.9 * PAGE:  # the default fillfactor
                yield _page(items)
                items, used = [], 0
            items.append(_padded(ctid + (len(key) & 0xFFFF).to_bytes(2, "little") + key, 8))
            used += len(items[-1]) + 4
        yield _page(items)

    return b"".join(leaves())


def on_btrfs(file: bytes) -> int:
    """The bytes that a file takes. Its last extent counts as if the file went on."""
    import zstandard  # slow to import, and no other command needs it

    compress = partial(zstandard.compress, level=ZSTD_LEVEL)
    extents = [file[at : at + EXTENT] for at in range(0, len(file), EXTENT)]
    # What is left of an extent's last sector is lost: half of one, on average.
    return sum(len(compress(extent)) + SECTOR // 2 * len(extent) // EXTENT for extent in extents)


def _page(items: Sequence[bytes]) -> bytes:
    """Line pointers from the front, and the items from the back."""
    pointers, upper = [], PAGE
    for item in items:
        upper -= (len(item) + 7) & ~7
        pointers.append(upper & 0x7FFF | 1 << 15 | (len(item) & 0x7FFF) << 17)
    front = bytes(PAGE_HEADER) + struct.pack(f"<{len(items)}I", *pointers)
    back = b"".join(_padded(item, 8) for item in reversed(items))
    return front + bytes(max(upper - len(front), 0)) + back


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)
