"""`archiver inspect`."""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import asdict

import click

from archiver.cli import options
from archiver.cli.terminal import Terminal, printable
from archiver.commands.inspect import Inspection, inspect
from archiver.config import Config, PrimaryConfig
from archiver.db import Context
from archiver.errors import ConfigError
from archiver.inspection.advice import Advice
from archiver.inspection.setup import Setup
from archiver.report import size

_PLACES = {
    "rows": "archived as rows",
    "columnar": "archived as columnar",
    "tablespace": "in a tablespace",
}


def as_table(found: Inspection) -> str:
    lines = [line for table in found.tables for line in _table_lines(table)]
    if not found.tables:
        lines += ["found no large table that is ordered by time", ""]
    remarks = [f"passed over {name}: {reason}" for name, reason in found.passed_over.items()]
    remarks += [f"note: {note}" for note in found.notes]
    lines += [*(_wrapped("", remark, 2) for remark in remarks), ""] if remarks else []
    return printable("\n".join([*lines, *_setup_lines(found.setup)]).rstrip())


def _table_lines(table: Advice) -> Iterator[str]:
    kind = "partitioned" if table.partitioned else "not partitioned"
    yield f"{table.name}: {size(table.bytes)}, ~{table.rows:,} rows, {kind}"
    yield _field("route", table.route.name)
    yield _field(
        "time", table.time_column + (f", in {table.epoch} since 1970" if table.epoch else "")
    )
    yield _field("order", ", ".join(table.order_by))
    for place, words in _PLACES.items():
        if estimate := table.estimated_bytes.get(place):
            saved = max(1 - estimate / table.bytes, 0)
            yield _field("estimate", f"~{size(estimate)} {words}, saving {saved:.0%}")
    if table.unestimated:
        yield _field("estimate", f"none: {table.unestimated}")
    for obstacle in table.route.obstacles:
        label = "obstacle" if table.route.name == "none" else "no archive"
        yield _field(label, f"{obstacle.message}. {obstacle.detail}")
        yield _field("", f"hint: {obstacle.hint}")
    yield from (_field("change", change) for change in table.changes)
    yield ""


def _field(label: str, text: str) -> str:
    return _wrapped(f"  {label:<12}", text, 14)


def _wrapped(lead: str, text: str, indent: int) -> str:
    return textwrap.fill(
        text,
        100,
        initial_indent=lead,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _setup_lines(setup: Setup) -> Iterator[str]:
    steps = {
        "In psql on the primary, as a superuser:": setup.primary_sql,
        "In psql on the archive, as a superuser:": setup.archive_sql,
        "Save as archiver.toml, and put the passwords in ~/.pgpass:": setup.configuration.split(
            "\n"
        )[:-1],
        "Run:": setup.commands,
    }
    for title, lines in steps.items():
        if lines:
            yield from [title, "", *(f"    {line}".rstrip() for line in lines), ""]


def as_json(found: Inspection) -> str:
    def table(advice: Advice) -> dict[str, object]:
        hidden = ("grants", "extensions", "superuser")  # the set-up has them
        return {key: value for key, value in vars(advice).items() if key not in hidden} | {
            "route": advice.route.name,
            "obstacles": [
                {"message": each.message, "detail": each.detail, "hint": each.hint}
                for each in advice.route.obstacles
            ],
        }

    tables = list(map(table, found.tables))
    rest = {"passed_over": found.passed_over, "notes": found.notes}
    return json.dumps({"tables": tables, **rest, **asdict(found.setup)}, indent=2)


def as_toml(found: Inspection) -> str:
    return found.setup.configuration.rstrip()


_FORMATS = {"table": as_table, "json": as_json, "toml": as_toml}


@click.command("inspect")
@click.argument("dsn", type=options.DSN)
@click.option(
    "--table", "only", metavar="NAME", multiple=True, help="This table, and not the largest ones."
)
@click.option(
    "--archive",
    type=options.DSN,
    help="The archive's address, for the configuration. It is not contacted.",
)
@click.option(
    "--tablespace",
    metavar="NAME",
    default="compressed",
    help="The compressing tablespace, for the configuration. The default is compressed.",
)
@options.output_format(_FORMATS)
def command(
    dsn: str, only: tuple[str, ...], archive: str | None, tablespace: str, form: str
) -> None:
    """Find the tables worth archiving, what they would save, and how to set that up.

    It only reads, and needs no configuration.

    \b
    Examples:
      archiver inspect 'host=db1 dbname=metrics' --archive 'host=db2'
      archiver inspect 'host=db1 dbname=metrics' --format toml > archiver.toml
    """
    if not tablespace.strip():
        raise ConfigError("--tablespace is empty", hint="give the name of a tablespace")
    with Context(Config(primary=PrimaryConfig(dsn=dsn)), Terminal()) as context:
        click.echo(_FORMATS[form](inspect(context, only, archive, tablespace)))
