"""`partition`: convert a plain table, remove an unfinished conversion, or replace a default."""

from typing import Any

from archiver.carve import default
from archiver.catalog.definition import describe
from archiver.changes.cutover import retry_when_disturbed
from archiver.config import TableConfig
from archiver.convert import steps, triggers
from archiver.convert.plan import Plan, examine, refusal_of_nulls
from archiver.db import PRIMARY, Context, Purpose
from archiver.db.locks import claiming_table, giving_way, require_lockable
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import installation
from archiver.relocate import prospect
from archiver.schema import kept_keys, key_limits
from archiver.setup import keys
from archiver.tables.model import ConfiguredTable
from archiver.tables.observe import configured, find, observe


def partition(
    context: Context,
    name: str,
    key: str | None,
    settings: dict[str, Any],
    *,
    dry_run: bool,
    abort: bool,
    replace_default: bool = False,
    move_keys: bool = False,
) -> None:
    """`settings` override the table's configuration, which it need not have."""
    installation.require(context.primary)
    found = find(context, name, TableConfig())
    found = next((table for table in configured(context)[0] if table.oid == found.oid), found)
    found = found.with_settings(**settings)
    if abort and replace_default:
        raise ConfigError("--abort and --replace-default exclude each other")
    if move_keys and (abort or replace_default):
        raise ConfigError("--move-keys goes with neither --abort nor --replace-default")
    if replace_default:
        _replace_default(context, found, dry_run)
    elif abort:
        _abort(context, found, dry_run)
    elif key is None:
        raise ConfigError("partition needs --key COLUMN")
    elif found.kind == "p":
        _complete(context, found, key, move_keys, dry_run)
    elif dry_run:
        _preview(context, found, key, move_keys)
    else:
        _convert(context, found, key, move_keys)


def _abort(context: Context, found: ConfiguredTable, dry_run: bool) -> None:
    if (unfinished := steps.unfinished(context, found)) is None:
        context.report.result("there is no unfinished conversion")
    elif dry_run:
        context.report.result("would remove the unfinished conversion")
    else:
        with claiming_table(context, found.name, found.oid):
            steps.discard(context, unfinished)
        context.report.result("removed the unfinished conversion")


def _complete(
    context: Context, found: ConfiguredTable, key: str, move_keys: bool, dry_run: bool
) -> None:
    """For a table that is partitioned already, only its keys may be left to do."""
    columns = describe(context.primary, found.name).columns
    if found.key_number not in [c.number for c in columns if c.name == key]:
        raise ArchiverError(f"{found.name} is partitioned already, but not by range on {key}")
    context.report.result(f"{found.name} is partitioned already")
    if move_keys:
        _move_keys(context, found, dry_run)
    if not dry_run:
        _finish(context, found, move_keys)


def _examine(context: Context, found: ConfiguredTable, key: str, move_keys: bool) -> Plan:
    """Make every check, and say what will stop working."""
    plan = examine(context, found, key, move_keys)
    if move_keys:
        prospect.require_archivable_once_partitioned(context, found, plan.source, plan.calendar)
        references = plan.foreign_keys if prospect.destination(context, found.config) else ()
        for sentence in key_limits.given_up(
            found.name, key, plan.moved, references, found.config.create_partitions
        ):
            context.report.warning(sentence)
    for sentence in triggers.notices(context.primary, plan.source):
        context.report.warning(sentence)
    require_lockable(context, f"on {found.name}", [found.name])
    return plan


def _preview(context: Context, found: ConfiguredTable, key: str, move_keys: bool) -> None:
    plan = _examine(context, found, key, move_keys)
    reader = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, reader):
        has_nulls = plan.has_null_time(reader, found.name)
    if notice := plan.null_times(with_default=has_nulls):
        context.report.warning(notice)
    context.report.result(f"would partition {found.name} by {plan.calendar.interval} on {key}")


def _convert(context: Context, found: ConfiguredTable, key: str, move_keys: bool) -> None:
    def attempt() -> str:
        return steps.convert(context, _examine(context, found, key, move_keys))

    with (
        context.report.action("partition", str(found.name)),
        claiming_table(context, found.name, found.oid),
    ):
        context.report.result(retry_when_disturbed(context, attempt))
        _finish(context, find(context, found.name.quoted, found.config), move_keys)


def _finish(context: Context, parent: ConfiguredTable, move_keys: bool) -> None:
    """What follows the swap, and so is left to do if the command was killed after that."""
    if kept_keys.read(context.primary, parent.name):
        with claiming_table(context, parent.name, parent.oid):
            context.report.step(f"{parent.name}: validating its foreign keys")
            keys.finish_conversion(context, observe(context, parent), move_keys=move_keys)


def _move_keys(context: Context, found: ConfiguredTable, dry_run: bool) -> None:
    if keys.examine(context, observe(context, found)) and dry_run:
        context.report.result(f"would move the keys of {found.name} to its partitions")
    elif not dry_run:
        with claiming_table(context, found.name, found.oid):
            keys.move_down(context, observe(context, found))


def _replace_default(context: Context, found: ConfiguredTable, dry_run: bool) -> None:
    table, report = observe(context, found), context.report
    if not table.config.create_partitions:
        raise ArchiverError(
            f"cannot give {found.name} catch-all ranges: it has create_partitions = false",
            detail="They would overlap every partition that others make. Nothing was changed.",
            hint="keep the default partition, or drop it while it is empty",
        )
    if table.default is None:
        report.result(f"{found.name} has no default partition")
    else:
        default.check(context, table, table.default)
        if notice := refusal_of_nulls(table.parent, table.key.column):
            report.warning(notice)
    if dry_run:
        if table.default:
            report.result(f"would replace {table.default.name} with catch-all ranges")
        return
    with claiming_table(context, found.name, found.oid):
        # Even without a default: an interrupted call may have left its copy of one.
        retry_when_disturbed(context, lambda: default.replace(context, found))
    if table.default:
        names = ", ".join(p.name.name for p in observe(context, found).catch_alls)
        report.result(f"replaced {table.default.name} with catch-all ranges: {names}")
