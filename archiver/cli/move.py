"""`archiver move`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.move import abort_moves, move
from archiver.errors import ConfigError


@click.command("move")
@click.argument("period", type=options.PERIOD, required=False)
@click.option(
    "--to", metavar="ARCHIVE", help="The archive to use; also from one archive to another."
)
@click.option("--abort", is_flag=True, help="Back out of an unfinished move.")
@options.layout
@options.force
@options.table
@options.dry_run
def command(abort: bool, **given: Any) -> int:
    """Archive the partitions inside PERIOD.

    \b
    Examples:
      archiver move 2018-01
      archiver move 2018-01..2018-06 --table history --layout columnar
      archiver move 2018 --to cold2
    """
    if given["period"] is None and not abort:
        raise ConfigError("move needs a period", hint="for example: archiver move 2018-01")
    return options.on_selection(abort_moves if abort else move, **given)
