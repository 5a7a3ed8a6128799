"""`archiver compact`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.compact import compact


@click.command("compact")
@options.period
@options.layout
@options.force
@options.accept_damage
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Re-sort partitions where they live, merging late rows.

    \b
    Examples:
      archiver compact 2018-01
      archiver compact 2018 --layout columnar
    """
    return options.on_selection(compact, **given)
