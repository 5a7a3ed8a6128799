"""`archiver erase`."""

import click

from archiver.cli import options
from archiver.commands.erase import erase


def _condition(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; give a condition, such as 'itemid = 7'")
    return text


@click.command("erase")
@click.option("--table", metavar="NAME", required=True, help="A configured table.")
@click.option(
    "--where",
    type=options.Parsed("sql", _condition),  # which keeps it out of `archiver log`
    required=True,
    help="The condition for the rows. It may use other tables.",
)
@options.dry_run
def command(table: str, where: str, dry_run: bool) -> int:
    """Delete rows for good, so that no copy of ours still holds them.

    \b
    Examples:
      archiver erase --table readings --where 'customer_id = 4711' --dry-run
      archiver erase --table history --where 'itemid NOT IN (SELECT itemid FROM items)'
    """
    with options.connected() as context:
        return erase(context, table, where, dry_run=dry_run)
