"""Which Parquet type a column gets, and its values on the way from and to PostgreSQL's CSV."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import compute, csv

from archiver.catalog.definition import portable_type
from archiver.db.sql import Sql, ident, sql
from archiver.export.manifest import ExportedColumn

_NATIVE = {
    "int2": "int16",
    "int4": "int32",
    "int8": "int64",
    "float4": "float32",
    "float8": "float64",
    "bytea": "binary",
    **{name: name for name in ("bool", "uuid", "date", "time", "timestamp", "timestamptz")},
}
_TIMES = {"date": pa.date32(), "timestamp": pa.timestamp("us")}
_TIMES["timestamptz"] = pa.timestamp("us", "UTC")
_ARROW = {"time": pa.time64("us"), "uuid": pa.uuid(), **_TIMES}
_DECIMAL = re.compile(r"(?:numeric|decimal)\((\d+),(\d+)\)")

# The calendar repeats every 400 years, which takes any year to one that Python has.
_CYCLE = timedelta(days=146097)
_UNIX = datetime(1970, 1, 1)
_UNITS = {32: timedelta(days=1), 64: timedelta(microseconds=1)}


def native_form(base: str, base_type: str) -> str:
    """The Parquet type for a built-in type, given also as SQL with its modifiers."""
    digits = _DECIMAL.fullmatch(base_type)
    if digits and int(digits[2]) <= int(digits[1]) <= 38:
        return f"decimal({digits[1]},{digits[2]})"
    return _NATIVE.get(base, "string")


def misfit(column: ExportedColumn) -> Sql | None:
    """The condition for a value that the column's Parquet type cannot hold, if there is any."""
    name = ident(column.name)
    if column.parquet.startswith("decimal"):
        return sql("{} = 'NaN'", name)
    if column.parquet.startswith("timestamp"):  # 64 bits of microseconds since 1970 end there
        return sql("{c} >= '294247-01-01' AND isfinite({c})", c=name)
    return sql("{} = '24:00'", name) if column.parquet == "time" else None


def arrow_type(column: ExportedColumn) -> Any:
    if digits := _DECIMAL.fullmatch(column.parquet):
        return pa.decimal128(int(digits[1]), int(digits[2]))
    return _ARROW.get(column.parquet) or pa.type_for_alias(column.parquet)


def arrow_schema(columns: Sequence[ExportedColumn]) -> Any:
    return pa.schema([(column.name, arrow_type(column)) for column in columns])


def server_type(column: ExportedColumn) -> Sql:
    """The type in which exported values are read back, with the same text and digest."""
    if digits := _DECIMAL.fullmatch(column.parquet):
        return sql("numeric({}, {})", int(digits[1]), int(digits[2]))
    return portable_type(column.base)


def from_csv(blocks: Sequence[bytearray], columns: Sequence[ExportedColumn]) -> Any:
    """An Arrow table from whole rows of COPY's CSV."""
    schema = arrow_schema(columns)
    by_hand = {*_TIMES, "uuid", "binary"}
    types = {c.name: pa.string() if c.parquet in by_hand else arrow_type(c) for c in columns}
    # Arrow would take a U+FEFF at the very start for a byte order mark, so a line comes first.
    text = b"".join([b"-\n", *blocks])
    parsed = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(
            column_names=schema.names, skip_rows=1, block_size=len(text) + 1, use_threads=False
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return pa.table([_parsed(parsed[c.name], c) for c in columns], schema=schema)


def to_csv(table: Any, columns: Sequence[ExportedColumn]) -> memoryview:
    """The reverse of `from_csv`."""
    printed = pa.table({c.name: _printed(table[c.name], c) for c in columns})
    sink = pa.BufferOutputStream()
    csv.write_csv(printed, sink, csv.WriteOptions(include_header=False, batch_size=8192))
    return memoryview(sink.getvalue()).cast("B")


def _parsed(values: Any, column: ExportedColumn) -> Any:
    kind = arrow_type(column)
    if column.parquet in ("binary", "uuid"):
        return _each(values, lambda text: bytes.fromhex(re.sub(r"^\\x|-", "", text)), kind)
    if column.parquet not in _TIMES:
        return values
    try:
        return values.cast(kind)
    except pa.ArrowInvalid:
        return _each(values, partial(_parse_time, kind.bit_width), kind)


def _printed(values: Any, column: ExportedColumn) -> Any:
    if column.parquet == "binary":
        return _each(values, lambda value: "\\x" + value.hex(), pa.string())
    if column.parquet == "uuid":
        return _each(values.cast(pa.binary(16)), bytes.hex, pa.string())
    if column.parquet not in _TIMES:
        return values
    bits = values.type.bit_width
    counts = values.cast(f"int{bits}")
    first, last = ((at - _UNIX) // _UNITS[bits] for at in (datetime.min, datetime.max))
    if all(first <= (n or 0) <= last for n in compute.min_max(counts).as_py().values()):
        return values if bits == 32 else counts.cast(pa.timestamp("us"))  # our sessions use UTC
    return _each(counts, partial(_print_time, bits), pa.string())


def _each(values: Any, convert: Callable[[Any], object], kind: Any) -> Any:
    return pa.array(
        [None if value is None else convert(value) for value in values.to_pylist()], kind
    )


def _parse_time(bits: int, text: str) -> int:
    """Days (32 bits) or microseconds since 1970. Infinity is the largest number, as in DuckDB."""
    if text.endswith("infinity"):
        return ((1 << bits - 1) - 1) * (-1 if text[0] == "-" else 1)
    year, _, rest = text.removesuffix(" BC").removesuffix("+00").partition("-")
    cycles, in_cycle = divmod(1 - int(year) if text.endswith("BC") else int(year), 400)
    near = datetime.fromisoformat(f"{2000 + in_cycle}-{rest}")
    return (near - _UNIX) // _UNITS[bits] + (cycles - 5) * (_CYCLE // _UNITS[bits])


def _print_time(bits: int, count: int) -> str:
    if abs(count) == (1 << bits - 1) - 1:
        return "infinity" if count > 0 else "-infinity"
    cycles, rest = divmod(count, _CYCLE // _UNITS[bits])
    near = _UNIX + rest * _UNITS[bits]
    year, text = near.year + 400 * cycles, str(near if bits == 64 else near.date())
    return f"{year:04}{text[4:]}" if year > 0 else f"{1 - year:04}{text[4:]} BC"
