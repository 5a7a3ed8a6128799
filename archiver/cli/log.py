"""`archiver log`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import click

from archiver.cli import options
from archiver.cli.terminal import printable
from archiver.commands.log import Entry, Invocation, log


def as_table(invocations: Sequence[Invocation]) -> str:
    if not invocations:
        return "nothing is recorded"
    lines = [f"{'started (UTC)':<19}  {'took':>9}  {'outcome':<11}  what"]
    for invocation in invocations:
        what = ": ".join(filter(None, [f"archiver {invocation.command}", invocation.message]))
        lines.append(_line(invocation, what))
        lines += [_line(entry, f"  {_what(entry)}") for entry in invocation.entries]
    return "\n".join(lines)


def _what(entry: Entry) -> str:
    """A report of success, or a remark, says itself what it is about."""
    if entry.message and (entry.outcome == "done" or entry.action is None):
        return entry.message
    subject = " ".join(filter(None, [entry.table, entry.period]))
    message = entry.message.removeprefix(f"{subject}: ")
    return ": ".join(filter(None, [f"{entry.action} {subject}", message]))


def _line(of: Invocation | Entry, what: str) -> str:
    took = "" if of.seconds is None else f"{of.seconds:,.1f} s"
    what = printable(what).replace("\n", "\\x0a")
    return f"{of.started_at:%Y-%m-%d %H:%M:%S}  {took:>9}  {of.outcome:<11}  {what}"


def as_json(invocations: Sequence[Invocation]) -> str:
    return json.dumps([asdict(one) for one in invocations], indent=2, default=datetime.isoformat)


_FORMATS = {"table": as_table, "json": as_json}


@click.command("log")
@options.output_format(_FORMATS)
@click.option(
    "--last",
    type=click.IntRange(1, 10**6),
    default=20,
    metavar="N",
    help="The last N commands. The default is 20.",
)
@click.option("--problems", is_flag=True, help="Only errors, warnings and unfinished work.")
@click.option("--table", metavar="NAME", help="Only what was done to this table.")
def command(form: str, last: int, problems: bool, table: str | None) -> None:
    """What earlier runs and commands did, how long it took, and what went wrong.

    \b
    Examples:
      archiver log
      archiver log --problems --table history --format json
    """
    with options.connected(recorded=False) as context:
        click.echo(_FORMATS[form](log(context, table=table, problems=problems, last=last)))
