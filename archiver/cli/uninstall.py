"""`archiver uninstall`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.uninstall import UninstallOptions, uninstall


@click.command("uninstall")
@options.primary_admin
@click.option(
    "--archive-admin",
    type=options.DSN,
    multiple=True,
    envvar="ARCHIVER_ARCHIVE_ADMIN",
    show_envvar=True,
    help="A stronger login on an archive. Repeat it if there are several.",
)
@click.option("--purge-trash", is_flag=True, help="Delete what is in the trash, for good.")
@options.dry_run
def command(**given: Any) -> int:
    """Bring every partition home, then remove all that is archiver's.

    \b
    Examples:
      archiver uninstall --dry-run
      archiver uninstall --primary-admin 'host=db1 user=postgres' \\
                         --archive-admin 'host=db2 user=postgres'
    """
    with options.connected(recorded=False) as context:
        return uninstall(context, UninstallOptions(**given))
