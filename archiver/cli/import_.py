"""`archiver import`."""

from typing import Any

import click

from archiver.cli import options
from archiver.cli.export import PLACE
from archiver.commands.import_ import import_


@click.command("import")
@options.period
@click.option(
    "--from", "place", type=PLACE, help="A folder or s3://BUCKET/PATH. The default is export_to."
)
@options.table
@options.dry_run
def command(**given: Any) -> int:
    """Bring the exported periods inside PERIOD back, where the table has no rows.

    \b
    Examples:
      archiver import 2018-01 --from /srv/parquet
      archiver import 2018 --from s3://lake/zabbix/public.history --table old_history
    """
    return options.on_selection(import_, **given)
