"""`archiver status`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

import click

from archiver.cli import options
from archiver.cli.terminal import printable
from archiver.commands.status import PartitionStatus, Status, TableStatus, status
from archiver.report import plural, size

_COLOURS = {"hot": "yellow", "clustered": "green", "archived": "cyan", "offline": "red"}
_TIERS = ("hot", "clustered", "archived", "offline", "foreign", "trash")


def as_table(status: Status) -> str:
    lines = [line for table in status.tables for line in _table_lines(table)]
    if run := status.last_run:
        outcome = plural(len(run.errors), "error") if run.errors else "no errors"
        lines.append(f"last run: {run.finished_at:%Y-%m-%d %H:%M} UTC, {outcome}")
    return "\n".join(lines)


def _table_lines(table: TableStatus) -> Iterator[str]:
    from rich import console, text  # slow to import, and only this needs it
    from rich import table as rich

    numbers = (rich.Column(name, justify="right") for name in ("rows", "size", "was", "saved"))
    grid = rich.Table("period", "tier", "where", *numbers, box=None, header_style=None)
    for partition in table.partitions:
        cells = [text.Text(cell) for cell in _cells(partition)]
        cells[1].stylize(_COLOURS.get(partition.tier, ""))
        grid.add_row(*cells)
    screen = console.Console(width=1000)
    with screen.capture() as drawn:
        screen.print(grid)
    yield click.style(printable(table.name), bold=True)
    yield from (f" {line}".rstrip() for line in drawn.get().splitlines())
    for tier in ("clustered", "archived"):
        known = [p for p in table.partitions if p.tier == tier and p.saved_bytes is not None]
        if before := sum(partition.original_bytes or 0 for partition in known):
            after = sum(partition.bytes or 0 for partition in known)
            yield f"  {tier}: {size(before)} -> {size(after)} ({after / before:.1%})"
    for name, count in table.rollups.items():
        yield f"  rollup {printable(name)}: {size(count)}"
    yield ""


def _cells(partition: PartitionStatus) -> tuple[str, ...]:
    compressed = partition.archive or partition.tablespace
    apparent = " apparent" if compressed and partition.bytes_source == "apparent" else ""
    where = f"tablespace {partition.tablespace}" if partition.tablespace else partition.name
    saved, was = partition.saved_bytes, partition.original_bytes
    return (
        partition.period,
        "OFFLINE" if partition.tier == "offline" else partition.tier,
        printable(f"{partition.archive}, {partition.layout}" if partition.archive else where),
        ""
        if partition.rows is None
        else f"{'' if partition.rows_exact else '~'}{partition.rows:,}",
        "" if partition.bytes is None else size(partition.bytes) + apparent,
        "" if was is None else size(was),
        f"{saved / was:.0%}" if saved is not None and was else "",
    )


def as_json(status: Status) -> str:
    return json.dumps(asdict(status), indent=2, default=datetime.isoformat)


def as_prometheus(status: Status) -> str:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest  # slow to import

    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"archiver_{name}", meaning, labels, registry=registry)

    partitions = gauge("partitions", "Partitions in a tier.", "table", "tier")
    rows = gauge("rows", "Rows in a tier; estimated on the primary.", "table", "tier")
    stored = gauge("bytes", "Bytes in a tier, by compsize or apparent.", "table", "tier", "source")
    original = gauge("original_bytes", "Bytes that archived partitions took while hot.", "table")
    covered = gauge(
        "covered_until_timestamp_seconds", "Where the partitions end; 0 if before now.", "table"
    )
    for table in status.tables:
        counts = Counter(partition.tier for partition in table.partitions)
        for tier in _TIERS:
            partitions.labels(table.name, tier).set(counts[tier])
        for partition in table.partitions:
            rows.labels(table.name, partition.tier).inc(partition.rows or 0)
            original.labels(table.name).inc(
                (partition.original_bytes or 0) if partition.archive else 0
            )
            if partition.bytes is not None:
                stored.labels(table.name, partition.tier, partition.bytes_source).inc(
                    partition.bytes
                )
        covered.labels(table.name).set(
            table.covered_until.timestamp() if table.covered_until else 0
        )
    up = gauge("archive_up", "Whether an archive can be used.", "archive")
    for archive, is_up in status.archives.items():
        up.labels(archive).set(is_up)
    run = status.last_run
    gauge("last_run_timestamp_seconds", "When the last run ended.").set(
        run.finished_at.timestamp() if run else 0
    )
    gauge("last_run_errors", "Errors in the last run.").set(len(run.errors) if run else 0)
    return generate_latest(registry).decode().rstrip("\n")


_FORMATS = {"table": as_table, "json": as_json, "prometheus": as_prometheus}


@click.command("status")
@options.output_format(_FORMATS)
@click.option("--measure", is_flag=True, help="Run compsize again, even where nothing has grown.")
@options.table
def command(form: str, measure: bool, table: str | None) -> int:
    """Every partition: its tier, rows, bytes and saving.

    \b
    Examples:
      archiver status
      archiver status --format prometheus
    """
    with options.connected(recorded=False) as context:
        found, errors = status(context, table, measure=measure)
    click.echo(_FORMATS[form](found))
    for warning in found.warnings:
        # Whoever reads the table must see them; the other formats carry them as data.
        if form == "table":
            context.report.result(f"note: {warning}")
    for error in errors:
        context.report.error(error)
    return max((error.exit_code for error in errors), default=0)
