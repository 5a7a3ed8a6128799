"""`archiver partition`."""

from typing import Any

import click

from archiver import config
from archiver.cli import options
from archiver.commands.partition import partition


@click.command("partition")
@click.argument("table")
@click.option("--key", metavar="COLUMN", help="The time column.")
@click.option(
    "--interval",
    type=click.Choice(["month", "week", "day"], case_sensitive=False),
    help="The length of a partition.",
)
@click.option(
    "--epoch",
    type=click.Choice(["s", "ms", "us", "ns"], case_sensitive=False),
    help="The unit of an integer key.",
)
@click.option(
    "--timezone",
    type=options.Parsed("zone", config.parse_zone),
    help="The zone in which periods start.",
)
@click.option(
    "--rate-limit", type=options.Parsed("rate", config.parse_rate), help="Such as '20 MB/s'."
)
@click.option(
    "--move-keys",
    is_flag=True,
    help="Leave keys and foreign keys on the partitions, as archiving needs. A surrogate key may"
    " then lack the time. With --dry-run, it says what stops working.",
)
@click.option("--abort", is_flag=True, help="Remove an unfinished conversion.")
@click.option(
    "--replace-default",
    is_flag=True,
    help="In a partitioned table, replace the default partition with catch-all ranges.",
)
@options.dry_run
def command(
    table: str,
    key: str | None,
    move_keys: bool,
    abort: bool,
    replace_default: bool,
    dry_run: bool,
    **given: Any,
) -> None:
    """Convert a plain table to a partitioned one, online.

    Options that are not given come from the table's configuration, if it has any.

    \b
    Examples:
      archiver partition history --key clock
      archiver partition readings --key taken_at --interval week --rate-limit '20 MB/s'
      archiver partition events --key created_at --move-keys
      archiver partition history --replace-default
    """
    settings = {name: value for name, value in given.items() if value is not None}
    with options.connected() as context:
        partition(
            context,
            table,
            key,
            settings,
            dry_run=dry_run,
            abort=abort,
            replace_default=replace_default,
            move_keys=move_keys,
        )
