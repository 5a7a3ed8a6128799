"""`archiver check`."""

from collections.abc import Sequence

import click

from archiver.cli import options
from archiver.cli.terminal import printable
from archiver.commands.check import check
from archiver.errors import ArchiverError
from archiver.health.finding import Finding, Level


@click.command("check")
def command() -> int:
    """Health, with the exit codes of a monitoring plugin.

    0 is OK, 1 a warning, 2 critical, and 3 a wrong call or configuration.

    \b
    Example:
      archiver check
    """
    with options.connected(recorded=False) as context:
        findings = check(context)
    click.echo(as_plugin_output(findings))
    return max(finding.level for finding in findings)


def as_plugin_output(findings: Sequence[Finding]) -> str:
    """The first line is the summary that a monitoring system shows."""
    problems = [finding for finding in findings if finding.level]
    level = findings[0].level if problems else Level.OK
    more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
    lines = [f"ARCHIVER {level.name}: {problems[0].message + more if problems else 'no problems'}"]
    for finding in findings:
        lines.append(f"{finding.level.name}: {finding.message}")
        lines += [f"  hint: {finding.remedy}"] if finding.remedy else []
    return _for_monitoring("\n".join(lines))


def as_unknown(error: ArchiverError) -> str:
    """The one line for a check that could not even start. Monitoring systems ignore stderr."""
    reason = "; ".join(filter(None, [error.message, error.hint])).replace("\n", " ")
    return _for_monitoring(f"ARCHIVER {Level.UNKNOWN.name}: {reason}")


def _for_monitoring(text: str) -> str:
    """To a monitoring system, a bar starts the performance data."""
    return printable(text).replace("|", "/")
