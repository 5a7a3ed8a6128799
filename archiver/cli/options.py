"""Arguments and options that several commands share."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any

import click

from archiver import config, config_file
from archiver.cli.terminal import Terminal
from archiver.commands.selection import Selection
from archiver.db import Context
from archiver.errors import ConfigError
from archiver.journal.activity import Recorder
from archiver.periods import Period
from archiver.report import Reporter


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value that is read as it is in the configuration file."""

    envvar_list_splitter = "\n"  # a DSN has spaces

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self._parse(value)
        except ValueError as error:
            raise ConfigError(f"{param.opts[0] if param else self.name}: {error}") from None


PERIOD = Parsed("period", Period.parse)
DSN = Parsed("dsn", config.check_dsn)

period = click.argument("period", type=PERIOD)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Say what would be done, and change nothing."
)
table = click.option("--table", metavar="NAME", help="Only this table, not every configured one.")
archive = click.option("--archive", metavar="NAME", help="Only this archive.")
force = click.option("--force", is_flag=True, help="Even a period that is not over yet.")
layout = click.option(
    "--layout",
    type=click.Choice(["rows", "columnar"], case_sensitive=False),
    help="How to store it on the archive, whatever is configured.",
)
primary_admin = click.option(
    "--primary-admin",
    type=DSN,
    envvar="ARCHIVER_PRIMARY_ADMIN",
    show_envvar=True,
    help="A stronger login on the primary.",
)
accept_damage = click.option(
    "--accept-damage",
    is_flag=True,
    help="Take the archived rows as they are, even if verify fails.",
)


def output_format(formats: Iterable[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--format",
        "form",
        type=click.Choice(list(formats), case_sensitive=False),
        default="table",
        help="The default is table.",
    )


@contextmanager
def connected(
    *, quiet: bool = False, now: datetime | None = None, recorded: bool = True
) -> Iterator[Context]:
    """A Context for the configuration that the command line names.

    If the command is `recorded`, and no dry run, `archiver log` will show it.
    """
    called = click.get_current_context()
    loaded = config_file.load(called.find_root().params["config"])
    report: Reporter = Terminal(quiet=quiet)
    with ExitStack() as stack:
        if recorded and not called.params.get("dry_run"):
            report = Recorder(report, loaded.primary.dsn)
            # A timer calls these every minute, and would crowd out all else.
            polls = bool(called.params.get("if_down") or called.params.get("if_up"))
            stack.enter_context(report.command(_command_line(called), unless_idle=polls))
        yield stack.enter_context(Context(loaded, report, now))


def _command_line(called: click.Context) -> str:
    """The call as it was typed, but without the Parsed values, among which are the DSNs."""
    words = [str(called.info_name)]
    for parameter in called.command.params:
        name = str(parameter.name)
        if called.get_parameter_source(name) is not click.core.ParameterSource.COMMANDLINE:
            continue
        value = called.params[name]
        if isinstance(parameter, click.Option):
            words.append(parameter.opts[0])
        if isinstance(value, Period):
            words.append(value.text)
        elif not isinstance(value, bool):
            words.append("..." if isinstance(parameter.type, Parsed) else shlex.quote(str(value)))
    return " ".join(words)


def on_selection(command: Callable[..., int], **given: Any) -> int:
    """Call a command with the context, the Selection that was given, and its other options."""
    selection = Selection(
        given.pop("period", None), given.pop("table"), given.pop("dry_run", False)
    )
    with connected() as context:
        return command(context, selection, **given)
