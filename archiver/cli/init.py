"""`archiver init`."""

from typing import Any

import click

from archiver.cli import options
from archiver.commands.init import InitOptions, init
from archiver.errors import ConfigError


@click.command("init")
@options.primary_admin
@click.option(
    "--archive-admin",
    type=options.DSN,
    envvar="ARCHIVER_ARCHIVE_ADMIN",
    show_envvar=True,
    help="A stronger login on the archive.",
)
@click.option("--archive", "only_archive", metavar="NAME", help="Only this archive.")
@click.option(
    "--move-keys",
    is_flag=True,
    help="Move each parent's keys and btrees down to its partitions. ON CONFLICT (columns) on the"
    " parent then stops working.",
)
@click.option("--restore-keys", is_flag=True, help="Put them back, once every partition is local.")
@click.option(
    "--adopt", is_flag=True, help="Take over the archives after a failover or an upgrade."
)
@click.option(
    "--relink",
    metavar="NAME",
    multiple=True,
    help="With --adopt, the archived table to choose where several could be a partition's.",
)
@click.option(
    "--new-password", is_flag=True, help="Renew the password that the primary uses on the archive."
)
@click.option("--dry-run", is_flag=True, help="Print the SQL for a DBA, and change nothing.")
def command(**given: Any) -> None:
    """Prepare the primary and the archives. Safe to repeat.

    \b
    Examples:
      archiver init --primary-admin 'host=db1 user=postgres' \\
                    --archive-admin 'host=db2 user=postgres'
      archiver init --move-keys
    """
    if given["move_keys"] and given["restore_keys"]:
        raise ConfigError("--move-keys and --restore-keys are opposites", hint="give only one")
    if given["relink"] and not given["adopt"]:
        raise ConfigError("--relink is a choice for --adopt", hint="give both")
    with options.connected() as context:
        init(context, InitOptions(**given))
