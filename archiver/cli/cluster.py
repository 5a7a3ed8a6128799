"""`archiver cluster`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.cluster import cluster


@click.command("cluster")
@options.period
@options.force
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Sort the partitions inside PERIOD on the primary, into the table's tablespace if it has one.

    \b
    Examples:
      archiver cluster 2018-01
      archiver cluster 2018 --table history
    """
    return options.on_selection(cluster, **given)
