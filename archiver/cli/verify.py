"""`archiver verify`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.verify import verify


@click.command("verify")
@click.argument("period", type=options.PERIOD, required=False)
@options.table
def command(**given: Any) -> int:
    """Prove that archived data is intact.

    \b
    Examples:
      archiver verify
      archiver verify 2018 --table history
    """
    return options.on_selection(verify, **given)
