"""The entry point: from a command line to an exit code, with no traceback on the way."""

import signal
import sys
from pathlib import Path

import click

from archiver.cli.terminal import Terminal
from archiver.discovery import modules_of
from archiver.errors import ArchiverError
from archiver.health.finding import Level


@click.group(
    commands=[m.command for m in modules_of("archiver.cli") if hasattr(m, "command")],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Else $ARCHIVER_CONFIG, ./archiver.toml or /etc/archiver/archiver.toml.",
)
@click.version_option(package_name="pg-partition-archiver")
def cli(config: Path | None) -> None:
    """Move old PostgreSQL partitions to a compressed archive: live, verified and reversible.

    PERIOD is 2018-01, 2018-01-15, 2018 or a range such as 2018-01..2018-06.

    \b
    Examples:
      archiver demo
      archiver move 2018-01
      archiver run --dry-run
    """
    context = click.get_current_context()
    context.obj.append(context.invoked_subcommand)


def invoke(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    called: list[str] = []
    try:
        return int(cli.main(arguments, "archiver", standalone_mode=False, obj=called) or 0)
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except click.Abort:
        Terminal().error(
            ArchiverError("interrupted", hint="nothing is lost; the same command carries on")
        )
        code = 1
    except ArchiverError as error:
        Terminal().error(error)
        code = error.exit_code
    return Level.UNKNOWN if called == ["check"] else code


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # respect nohup
            signal.signal(stop, signal.default_int_handler)
    sys.exit(invoke(sys.argv[1:]))
