"""`archiver online`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.online import online


@click.command("online")
@options.archive
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Use the archive again, and merge what arrived meanwhile.

    \b
    Example:
      archiver online
    """
    return options.on_selection(online, **given)
