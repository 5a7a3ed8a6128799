"""`archiver run`."""

from datetime import UTC, datetime

import click

from archiver.cli import options
from archiver.commands.run import run
from archiver.errors import ConfigError
from archiver.periods import parse_duration, seconds


@click.command("run")
@click.option(
    "--today",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="With --dry-run: plan for noon UTC of that day.",
)
@click.option(
    "--max-duration",
    type=options.Parsed("duration", lambda text: seconds(parse_duration(text))),
    help="Start no heavy work after this long, such as '4 hours'.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 32), default=1, metavar="N", help="Work on N tables at a time."
)
@click.option("--quiet", is_flag=True, help="Print only problems.")
@options.dry_run
def command(
    today: datetime | None, max_duration: float | None, jobs: int, quiet: bool, dry_run: bool
) -> int:
    """The nightly job: make the partitions match the configuration.

    \b
    Examples:
      archiver run --quiet --max-duration '4 hours'
      archiver run --dry-run --today 2030-01-01
    """
    if today and not dry_run:
        raise ConfigError("--today needs --dry-run", hint="a real run goes by the real date")
    if today and not 1970 <= today.year <= 2500:
        raise ConfigError("--today must lie between 1970 and 2500")
    with options.connected(
        quiet=quiet, now=today and today.replace(hour=12, tzinfo=UTC)
    ) as context:
        return run(context, dry_run=dry_run, max_duration=max_duration, jobs=jobs)
