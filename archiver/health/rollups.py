"""Findings about rollups."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from archiver.db import Context, UnreachableError
from archiver.db.sql import load
from archiver.errors import ArchiverError
from archiver.health.finding import Finding, critical, warning
from archiver.health.partitions import GRACE, RUN
from archiver.report import first_and_count
from archiver.rollups import shape, tables
from archiver.rollups.survey import Survey, survey
from archiver.tables.model import Table


def findings(context: Context, table: Table, archives: Collection[str]) -> Iterator[Finding]:
    if not tables.is_shared(context.primary, table.name):
        yield warning(f"the rollups of {table.name} do not have its privileges", RUN)
    if not table.config.rollups:
        return
    if not context.primary.value(load("setup/event_trigger", name=tables.EVENT_TRIGGER)):
        yield warning(
            f"a REVOKE on {table.name} reaches its rollups only with the next run: the event"
            " trigger is missing or disabled",
            "install it with `archiver init --primary-admin DSN`",
        )
    try:
        if found := survey(context, table, table.config.rollups, archives):
            found.require_possible(context)
    except UnreachableError:
        raise
    except ArchiverError as error:
        yield critical(error.message, error.hint)
        return
    if found:
        yield from _behind(replace(found, now=found.now - GRACE))
        for remark in shape.disregarded(found.shape):
            yield warning(f"{table.name}: {remark}", shape.START_AFRESH)
        for partition in table.partitions:
            if any(partition.span.overlaps(table.span(record.bound)) for record in found.final):
                yield warning(
                    f"{partition.name} is not rolled up, since its period was dropped before",
                    "if it has all the rows of that period again, see 'Dropped periods' in the"
                    " guide to rollups",
                )


def _behind(found: Survey) -> Iterator[Finding]:
    late = [
        found.table.label(source.partition.span)
        for source in found.sources
        if (due := found.due_until(source))
        and not ((rolled := source.rolled_until(found.covers)) and rolled >= due)
        and source.partition not in found.table.fallbacks
    ]
    if late:
        yield warning(f"overdue: roll up {first_and_count(late)}", RUN)
