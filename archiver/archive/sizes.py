"""The sizes of archived tables: measured by compsize, or else apparent. Never estimated."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from archiver.archive.compsize import Compsize, NotBtrfsError, UnmeasurableError
from archiver.archive.inventory import InventoryItem
from archiver.db import Context
from archiver.db.sql import Name
from archiver.journal import installation, store
from archiver.journal.records import ArchivedTable
from archiver.report import size

# Smaller tables say little about compression.
JUDGED_FROM_BYTES = 256 << 10


@dataclass(frozen=True)
class Size:
    apparent: int
    on_disk: int | None
    unmeasured: UnmeasurableError | None = None  # why on_disk is None

    @property
    def source(self) -> str:
        return "apparent" if self.on_disk is None else "compsize"

    @property
    def bytes(self) -> int:
        return self.apparent if self.on_disk is None else self.on_disk

    @property
    def is_uncompressed(self) -> bool:
        """Whether we know that the file system is not compressing it."""
        if self.on_disk is None:
            return isinstance(self.unmeasured, NotBtrfsError)
        return self.apparent > JUDGED_FROM_BYTES and self.on_disk > 0.9 * self.apparent

    def compared_with(self, original: int) -> str:
        """For a report: before and after."""
        change = f"{size(original)} -> {size(self.bytes)}"
        if self.on_disk is None:
            return f"{change} apparent size, before any compression ({self.unmeasured})"
        return f"{change} on disk ({self.on_disk / max(original, 1):.1%})"


def measure(
    context: Context,
    copies: Iterable[ArchivedTable],
    inventories: Mapping[str, Mapping[str, InventoryItem]],
    *,
    again: bool = False,
    read_only: bool = False,
) -> dict[str, Size]:
    """The size of each archived table that can be reached, by its id.

    Measuring takes a checkpoint, so a result is kept in the journal until the table's apparent size
    changes, or `again` is set. With `read_only` there is no checkpoint and nothing is kept, so a
    table that has just been written to may seem smaller than it is.
    """
    namespace, sizes = installation.namespace(context), {}
    tools: dict[str, Compsize] = {}
    failures: dict[str, UnmeasurableError] = {}
    for archived in copies:
        stored = inventories.get(archived.archive, {}).get(archived.name)
        if stored is None:
            continue
        on_disk = (
            archived.disk_bytes if stored.bytes == archived.apparent_bytes and not again else None
        )
        if on_disk is None and archived.archive not in failures:
            tables = [Name(namespace, name) for name in stored.tables]
            try:
                if archived.archive not in tools:
                    tools[archived.archive] = Compsize.on(context, archived.archive)
                    if not read_only:
                        tools[archived.archive].checkpoint(trial=tables)
                on_disk = tools[archived.archive].disk_bytes(tables)
            except UnmeasurableError as error:
                failures[archived.archive] = error
            else:
                if not read_only:
                    _remember(context, archived, stored.bytes, on_disk)
        reason = failures[archived.archive] if on_disk is None else None
        sizes[archived.id] = Size(stored.bytes, on_disk, reason)
    return sizes


def _remember(context: Context, archived: ArchivedTable, apparent: int, on_disk: int) -> None:
    if not installation.is_standby(context.primary):
        note = store.COPIES.update({"id": archived.id}, apparent_bytes=apparent, disk_bytes=on_disk)
        context.primary.execute(note)
