"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

from archiver import config
from archiver.cli.terminal import Terminal
from archiver.commands.selection import Selection
from archiver.db import Context
from archiver.errors import ConfigError
from archiver.periods import Period


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value that is read as it is in the configuration file."""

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
accept_damage = click.option(
    "--accept-damage",
    is_flag=True,
    help="Take the archived rows as they are, even if verify fails.",
)


@contextmanager
def connected(*, quiet: bool = False, now: datetime | None = None) -> Iterator[Context]:
    """A Context for the configuration that the command line names."""
    path = click.get_current_context().find_root().params["config"]
    with Context(config.load(path), Terminal(quiet=quiet), now) as context:
        yield context


def on_selection(command: Callable[..., int], **given: Any) -> int:
    """Call a command with the context, the Selection that was given, and its other options."""
    selection = Selection(
        given.pop("period", None), given.pop("table"), given.pop("dry_run", False)
    )
    with connected() as context:
        return command(context, selection, **given)
