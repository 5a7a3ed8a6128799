"""`archiver export`."""

from typing import Any

import click

from archiver import config
from archiver.cli import options
from archiver.commands.export import export

PLACE = options.Parsed("place", config.parse_place)


@click.command("export")
@options.period
@click.option(
    "--to", "place", type=PLACE, help="A folder or s3://BUCKET/PATH. The default is export_to."
)
@click.option("--replace", is_flag=True, help="Even over the export of another partition.")
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Write the partitions inside PERIOD as Parquet files.

    \b
    Examples:
      archiver export 2018-01 --to /srv/parquet
      archiver export ..2018 --to s3://lake/zabbix --table history
    """
    return options.on_selection(export, **given)
