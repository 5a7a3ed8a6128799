"""`archiver offline`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.offline import offline


@click.command("offline")
@options.archive
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Keep the application working while an archive is down.

    Archived partitions get empty local stand-ins, so their rows are missing from queries
    until `archiver online`.

    \b
    Example:
      archiver offline --archive cold
    """
    return options.on_selection(offline, **given)
