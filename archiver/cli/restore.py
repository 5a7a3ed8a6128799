"""`archiver restore`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.restore import restore


@click.command("restore")
@options.period
@options.accept_damage
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Make archived and clustered partitions hot again, with their indexes and tablespace.

    \b
    Example:
      archiver restore 2018-01
    """
    return options.on_selection(restore, **given)
