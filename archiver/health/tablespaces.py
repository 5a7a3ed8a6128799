"""Findings about the tablespaces that clustered partitions go to."""

from collections.abc import Iterator
from dataclasses import replace

from archiver.archive import local_sizes
from archiver.catalog import tablespaces
from archiver.db import Context
from archiver.health.finding import Finding, warning
from archiver.report import first_and_count
from archiver.tables.model import Table


def findings(context: Context, table: Table) -> Iterator[Finding]:
    name = table.config.tablespace
    for refusal in tablespaces.refusals(context.primary, name):
        yield warning(f"{table.name} cannot be clustered: {refusal.message}", refusal.hint)
    measured = local_sizes.measure(context, [table], read_only=True)
    # After a failover or a restore, the remembered sizes may be those of another volume.
    newest = replace(table, partitions=tuple(filter(table.is_in_tablespace, table.partitions))[-1:])
    measured |= local_sizes.measure(context, [newest], again=True, read_only=True)
    plain = [
        table.label(p.span)
        for p in table.partitions
        if p.name in measured and measured[p.name].is_uncompressed
    ]
    if plain:
        yield warning(
            f"the tablespace {name} is not compressing {first_and_count(plain)}",
            "put it on btrfs mounted with compress-force=zstd, and run `archiver compact`",
        )
