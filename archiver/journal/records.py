"""The records of the journal: what the catalogs of the primary cannot tell."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from archiver.catalog.definition import Column, ColumnNames, Definition, Index
from archiver.catalog.digest import Digest
from archiver.config import LayoutName
from archiver.db import ServerId
from archiver.db.sql import Name


@dataclass(frozen=True)
class Location:
    """Where rows are stored."""

    server: ServerId
    relation: Name
    layout: LayoutName = "rows"


@dataclass(frozen=True)
class ArchivedTable:
    """The table on an archive that holds a partition's rows."""

    id: str
    bound: str
    archive: str
    name: str
    layout: LayoutName
    shape: str  # the parent's `schema_hash` that it has caught up with; empty while it is behind
    rows: int
    checksum: int
    original_bytes: int
    state: Literal["live", "offline", "trash"] = "live"
    stand_in: int | None = None
    purge_at: datetime | None = None
    writes: int = 0
    last_write: datetime | None = None
    apparent_bytes: int | None = None
    disk_bytes: int | None = None

    @property
    def digest(self) -> Digest:
        return Digest(self.rows, self.checksum)

    def location(self, namespace: str) -> Location:
        return Location(self.archive, Name(namespace, self.name), self.layout)


@dataclass(frozen=True)
class TrashedTable:
    """A local partition that has been dropped."""

    id: str
    bound: str
    purge_at: datetime
    bytes: int | None = None  # None if its table has been dropped by hand

    @property
    def relation(self) -> Name:
        return Name("archiver", f"trash_{self.id}")


@dataclass(frozen=True)
class ClusteredTable:
    """What the catalog cannot tell of a clustered partition."""

    bound: str
    shed: tuple[str, ...]  # the names of the indexes that it had while hot, and does without
    keep_indexes: str  # the setting that its indexes follow
    original_bytes: int | None
    apparent_bytes: int | None = None
    disk_bytes: int | None = None


@dataclass(frozen=True)
class SavedDefinition:
    """A relation that no longer exists, and what the parent's columns were called then."""

    definition: Definition
    names: ColumnNames


@dataclass(frozen=True)
class MovedKeys:
    """Indexes that were taken off a parent, and that its partitions still get."""

    indexes: tuple[Index, ...]
    names: ColumnNames


@dataclass(frozen=True)
class FinalContents:
    """What a source must hold after its swap, if we have missed no write."""

    columns: tuple[Column, ...]
    digest: Digest


@dataclass(frozen=True)
class RetiredSource:
    """Where the rows of a relocation came from."""

    place: Location
    sealed: FinalContents | None = None


@dataclass(frozen=True)
class Attempt:
    """A relocation that is under way, or has left something to clean up."""

    id: str
    bound: str
    source: RetiredSource
    target: Location
    state: Literal["building", "abandoned", "swapped", "kept"]
    started_at: datetime
    keep_until: datetime | None = None
    primary_position: int | None = None
    target_position: int | None = None

    def is_due(self, now: datetime) -> bool:
        """Whether there is something to clean up now."""
        return self.state != "kept" or self.keep_until is None or self.keep_until <= now


@dataclass(frozen=True)
class Conversion:
    """A plain table on its way to being partitioned, and how far the copy has come."""

    id: str
    fingerprint: str
    blocks: int
    next_block: int
    rows: int
    checksum: int


@dataclass(frozen=True)
class Run:
    """One nightly run."""

    started_at: datetime
    finished_at: datetime
    actions: int
    errors: list[str]
    next_xids: dict[str, int]  # by archive; "" is the primary
