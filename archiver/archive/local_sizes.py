"""The sizes of partitions in a tablespace of the primary: by compsize, or else apparent."""

from collections.abc import Iterable

from archiver.archive.compsize import Compsize, NotBtrfsError, UnmeasurableError, UnwrittenError
from archiver.archive.sizes import Size
from archiver.db import PRIMARY, Context
from archiver.db.sql import Name
from archiver.journal import installation, store
from archiver.tables.model import Table


def measure(
    context: Context, tables: Iterable[Table], *, again: bool = False, read_only: bool = False
) -> dict[Name, Size]:
    """The size of each partition that is clustered in its table's tablespace, by its name.

    The primary is never made to checkpoint. A result is kept in the journal until the partition's
    apparent size changes, or `again` is set; with `read_only` nothing is kept.
    """
    sizes: dict[Name, Size] = {}
    tool: Compsize | None = None
    failure: UnmeasurableError | None = None
    for table in tables:
        for partition in filter(table.is_in_tablespace, table.partitions):
            known, apparent = partition.clustered, partition.bytes
            if known and known.apparent_bytes == apparent and not again:
                sizes[partition.name] = Size(apparent, known.disk_bytes)
                continue
            try:
                if failure:
                    raise failure
                tool = tool or Compsize.on(context, PRIMARY)
                on_disk = tool.synced_bytes([partition.name], apparent)
            except UnmeasurableError as error:
                sizes[partition.name] = Size(apparent, None, error)
                failure = None if isinstance(error, NotBtrfsError | UnwrittenError) else error
                continue
            sizes[partition.name] = Size(apparent, on_disk)
            if not read_only and not installation.is_standby(context.primary):
                match = {"parent": table.name, "bound": partition.bound}
                context.primary.execute(
                    store.CLUSTERED.update(match, apparent_bytes=apparent, disk_bytes=on_disk)
                )
    return sizes
