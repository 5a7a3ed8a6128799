"""Findings about what an archive holds."""

from collections.abc import Iterator

from archiver.archive import sizes
from archiver.archive.overview import Overview
from archiver.archive.verify import MISSING_HINT
from archiver.db import Context
from archiver.db.sql import load
from archiver.health.finding import Finding, critical, warning
from archiver.report import first_and_count


def findings(context: Context, overview: Overview) -> Iterator[Finding]:
    in_use = set(context.primary.column(load("health/tables_in_use")))
    for archive, inventory in overview.inventories.items():
        for stored in inventory.values():
            if stored.name not in in_use:
                yield warning(
                    f"orphan on archive {archive}: {stored.name},"
                    f" of {stored.parent} {stored.bound}",
                    "no partition leads to it, and it may hold rows that the primary has lost;"
                    " see 'Orphans' in the operations guide",
                )
    for observed in overview.tables:
        table = observed.table
        labelled = [(table.label(p.span), p.archived) for p in table.partitions if p.archived]
        measured = sizes.measure(
            context, (archived for _, archived in labelled), overview.inventories, read_only=True
        )
        uncompressed = []
        for label, archived in labelled:
            if archived.archive not in context.config.archives:
                yield critical(
                    f"{label} is on archive {archived.archive}, which is not configured",
                    "add it again",
                )
            elif archived.archive in overview.inventories:
                found = observed.stored.get(archived.name)
                if found is None or not found.exists:
                    yield critical(
                        f"{label} is missing from archive {archived.archive}",
                        MISSING_HINT,
                    )
                elif found.writes < archived.writes:
                    yield critical(
                        f"{label} has lost writes on archive {archived.archive}",
                        "run `archiver verify`",
                    )
            size = measured.get(archived.id)
            if size and archived.layout == "rows" and size.is_uncompressed:
                uncompressed.append(label)
        if uncompressed:
            yield warning(
                f"the archive is not compressing {first_and_count(uncompressed)}",
                "put it on btrfs mounted with compress-force=zstd and run `archiver compact`,"
                ' or use layout = "columnar"',
            )
