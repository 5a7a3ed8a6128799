"""The manifest: what the files of one period hold, and how to tell that they are intact."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from archiver.catalog.definition import Column
from archiver.catalog.digest import Digest
from archiver.errors import DamageError
from archiver.periods import Epoch, Key, Span
from archiver.tables.model import Bounds

# A manifest comes from outside, and parts of it end up in paths and in SQL.
Text = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Limit = Annotated[str, Field(pattern=r"^[\w .:+-]+$")] | None
_FORMS = (
    r"^(int(16|32|64)|float(32|64)|bool|string|binary|uuid|date|time|timestamp(tz)?"
    r"|decimal\(([1-9]|[12]\d|3[0-8]),\d\d?\))$"
)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class ExportedColumn(Record):
    name: Text
    id: int  # in its table, where it outlasts a rename
    type: Text  # as PostgreSQL prints it
    base: Text  # as in Column
    parquet: Annotated[str, Field(pattern=_FORMS)]


class ExportedFile(Record):
    name: Annotated[str, Field(pattern=r"^part-\d{1,6}\.parquet$")]
    rows: int
    bytes: int
    sha256: str


class PartitionKey(Record):
    column: Text
    type: Literal["int4", "int8", "float8", "timestamp", "timestamptz", "date"]
    epoch: Epoch | None


class Origin(Record):
    """Which partition the rows are from, whatever it is called and wherever it is now."""

    installation: str
    table: int
    partition: int

    def is_same_partition(self, other: "Origin") -> bool:
        """The table's oid is left out, since a restored dump has another."""
        return (self.installation, self.partition) == (other.installation, other.partition)


class Manifest(Record):
    format: Literal[1] = 1
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{10}$")]  # new whenever the files are
    exported_at: datetime
    table: str
    period: str
    key: PartitionKey
    lower: Limit
    upper: Limit
    columns: Annotated[tuple[ExportedColumn, ...], Field(min_length=1)]
    order_by: tuple[str, ...]
    rows: int
    checksum: Annotated[str, Field(pattern=r"^-?\d{1,60}$")]  # too long for a JSON number
    encoding: str  # of the database; the checksum of text depends on it
    origin: Origin
    files: tuple[ExportedFile, ...]

    @classmethod
    def parse(cls, text: bytes, shown: str) -> "Manifest":
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise DamageError(
                f"{shown} is damaged, or is no manifest that this version can read",
                detail=f"{where}: {first['msg']}" if where else first["msg"],
                hint="restore it from a copy, or export the period again",
            ) from None

    @property
    def digest(self) -> Digest:
        return Digest(self.rows, int(self.checksum))

    @property
    def size(self) -> int:
        return sum(file.bytes for file in self.files)

    @property
    def span(self) -> Span:
        key = Key(self.key.column, self.key.type, self.key.epoch or "s")
        return Bounds(self.lower, self.upper).span(key)

    def holding(self, digest: Digest, files: Iterable[ExportedFile] = ()) -> "Manifest":
        """The same, with other rows."""
        changes = {"rows": digest.rows, "checksum": str(digest.checksum), "files": tuple(files)}
        return self.model_copy(update=changes)


def as_columns(columns: Iterable[ExportedColumn]) -> list[Column]:
    """As much of each as a digest needs."""
    unknown = dict.fromkeys(
        ("collation", "not_null_name", "default", "generated", "storage", "compression")
    ) | dict.fromkeys(("statistics", "comment", "remote"))
    return [
        Column(
            c.name,
            c.id,
            c.type,
            c.base,
            length=-1,
            is_array=False,
            deterministic=True,
            not_null=False,
            identity="",
            options=(),
            **unknown,  # type: ignore[arg-type]
        )
        for c in columns
    ]
