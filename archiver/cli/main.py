"""The entry point: from a command line to an exit code, with no traceback on the way."""

import gc
import re
import signal
import sys
from pathlib import Path

import click

from archiver.cli import check
from archiver.cli.terminal import Terminal
from archiver.discovery import modules_of
from archiver.errors import ArchiverError, ConfigError
from archiver.health.finding import Level


class Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Note which command is called, and refuse arguments that no server could take."""
        ctx.obj.append(args[0])
        for position, argument in enumerate(args):
            if re.search(r"[\ud800-\udfff]", argument):
                # It is not quoted, since it may hold a password.
                option = re.match(r"--[a-z-]+", argument) or re.fullmatch(
                    r"--[a-z-]+", args[position - 1]
                )
                raise ConfigError(
                    f"{option[0] if option else 'an argument'} is not UTF-8 text",
                    hint="type it in a terminal that uses UTF-8, or save the script as UTF-8",
                )
        return super().resolve_command(ctx, args)


@click.group(
    cls=Commands,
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


def invoke(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    called: list[str] = []
    try:
        return int(cli.main(arguments, "archiver", standalone_mode=False, obj=called) or 0)
    except click.Abort:
        error = ArchiverError("interrupted", hint="nothing is lost; the same command carries on")
    except ArchiverError as failure:
        error = failure
    except click.ClickException as wrong_call:
        if not _is_check(called, arguments):
            wrong_call.show()
            return wrong_call.exit_code
        error = ConfigError(wrong_call.format_message())
    if _is_check(called, arguments):
        click.echo(check.as_unknown(error))
        return Level.UNKNOWN
    Terminal().error(error)
    return error.exit_code


def _is_check(called: list[str], arguments: list[str]) -> bool:
    """A wrong option before the command's name stops click before it knows the command."""
    return "check" in (called or arguments)


def main() -> None:
    gc.freeze()  # collecting among all that was imported takes a tenth of a second, mostly at exit
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # respect nohup
            signal.signal(stop, signal.default_int_handler)
    sys.exit(invoke(sys.argv[1:]))
