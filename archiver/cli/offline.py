"""`archiver offline`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.offline import offline


@click.command("offline")
@click.option("--if-down", is_flag=True, help="Only if the primary cannot use the archive.")
@options.archive
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Keep the application working while an archive is down.

    Archived partitions get empty local stand-ins, so their rows are missing from queries
    until `archiver online`. Statements that wait for a hung archive are cancelled.

    \b
    Examples:
      archiver offline --archive cold
      archiver offline --if-down
    """
    return options.on_selection(offline, **given)
