"""`archiver sync`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.sync import sync


@click.command("sync")
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Carry the parent's schema changes to the archive.

    \b
    Example, right after the application's migration:
      archiver sync
    """
    return options.on_selection(sync, **given)
