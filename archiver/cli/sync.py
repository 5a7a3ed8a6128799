"""`archiver sync`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.sync import sync


@click.command("sync")
@click.option(
    "--fill",
    type=(str, str),
    multiple=True,
    metavar="COLUMN VALUE",
    help="The value, or NULL, that archived rows get in a column whose own cannot be known.",
)
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Complete the migrations that archived partitions have not followed.

    \b
    Examples:
      archiver sync
      archiver sync --fill note NULL
    """
    return options.on_selection(sync, **given)
