"""`archiver undrop`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.undrop import undrop


@click.command("undrop")
@options.period
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Put back partitions that drop_after sent to the trash.

    \b
    Example:
      archiver undrop 2018-01
    """
    return options.on_selection(undrop, **given)
