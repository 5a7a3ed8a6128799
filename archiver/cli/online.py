"""`archiver online`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.online import online


@click.command("online")
@click.option("--if-up", is_flag=True, help="Only if the primary can use the archive again.")
@options.archive
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Use the archive again, and merge what arrived meanwhile.

    \b
    Examples:
      archiver online
      archiver online --if-up
    """
    return options.on_selection(online, **given)
