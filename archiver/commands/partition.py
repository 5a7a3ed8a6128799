"""`partition`: convert a plain table, or remove an unfinished conversion."""

from dataclasses import replace
from typing import Any

from archiver.catalog.definition import describe
from archiver.changes.cutover import retry_when_disturbed
from archiver.config import TableConfig
from archiver.convert import steps
from archiver.convert.plan import examine
from archiver.db import Context
from archiver.db.locks import claiming_table
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import installation
from archiver.tables.observe import configured, find


def partition(
    context: Context,
    name: str,
    key: str | None,
    settings: dict[str, Any],
    *,
    dry_run: bool,
    abort: bool,
) -> None:
    """`settings` override the table's configuration, which it need not have."""
    installation.require(context.primary)
    found = find(context, name, TableConfig())
    found = next((table for table in configured(context)[0] if table.oid == found.oid), found)
    found = replace(found, config=found.config.model_copy(update=settings))
    report = context.report
    if abort:
        unfinished = steps.unfinished(context, found)
        if unfinished and not dry_run:
            with claiming_table(context, found.name, found.oid):
                steps.discard(context, unfinished)
        verb = "would remove" if dry_run else "removed"
        report.result(
            f"{verb} the unfinished conversion"
            if unfinished
            else "there is no unfinished conversion"
        )
    elif key is None:
        raise ConfigError("partition needs --key COLUMN")
    elif found.kind == "p":
        columns = describe(context.primary, found.name).columns
        if found.key_number not in [c.number for c in columns if c.name == key]:
            raise ArchiverError(f"{found.name} is partitioned already, but not by range on {key}")
        report.result(f"{found.name} is partitioned already")
    elif dry_run:
        plan = examine(context, found, key)
        report.result(f"would partition {found.name} by {plan.calendar.interval} on {key}")
    else:
        with claiming_table(context, found.name, found.oid):
            report.result(
                retry_when_disturbed(
                    context, lambda: steps.convert(context, examine(context, found, key))
                )
            )
