"""`archiver demo`."""

from pathlib import Path

import click

from archiver.cli.terminal import Terminal


@click.command("demo")
@click.option(
    "--keep",
    is_flag=True,
    help="Leave the servers up, with a configuration to play with, until Ctrl-C.",
)
@click.option(
    "--pg-bin",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The bin folder of a PostgreSQL to use instead of installing one.",
)
def command(keep: bool, pg_bin: Path | None) -> None:
    """Show the whole story on throw-away servers.

    \b
    Examples:
      archiver demo
      archiver demo --keep --pg-bin /usr/lib/postgresql/16/bin
    """
    from archiver.sandbox.demo import run_demo  # no other command needs the sandbox

    run_demo(Terminal(), pg_bin, keep=keep)
