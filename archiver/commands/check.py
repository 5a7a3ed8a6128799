"""`check`: every finding, the worst first."""

from collections.abc import Iterator
from itertools import groupby

from archiver.actions.planner import plan
from archiver.archive.overview import TableState, observe_all
from archiver.convert.leftovers import leftovers
from archiver.db import Context, with_primary
from archiver.db.locks import holder
from archiver.errors import ArchiverError
from archiver.health import (
    archives,
    erasures,
    grants,
    indexes,
    link,
    migrations,
    partitions,
    rollups,
    runs,
    tablespaces,
    trash,
    zabbix,
)
from archiver.health.finding import Finding, Level, warning
from archiver.journal import installation, store
from archiver.report import first_and_count
from archiver.tables.observe import configured


def check(context: Context) -> list[Finding]:
    found: list[Finding] = []
    try:
        for finding in _findings(context):
            found.append(finding)
    except ArchiverError as error:
        found.append(Finding.of(error))
    return sorted(found, key=lambda finding: -finding.level)


def _findings(context: Context) -> Iterator[Finding]:
    installation.require(context.primary)
    overview = observe_all(context, *configured(context))
    yield from map(Finding.of, (*overview.errors, *overview.closed.values()))
    for observed in overview.tables:
        in_use = holder(context.primary, observed.table.configured.oid) is not None
        yield from partitions.findings(observed, context.now, in_use=in_use)
        yield from erasures.unfinished(context.primary, observed.table, in_use=in_use)
        yield from _overdue(context, observed)
        yield from grants.wider_than_parent(context.primary, observed.table)
        yield from indexes.unknown_names(context.primary, observed.table)
        yield from rollups.findings(context, observed.table, overview.inventories)
        yield from tablespaces.findings(context, observed.table)
        yield from trash.no_longer_expired(observed.table, context.now)
        for name, mention in leftovers(context.primary, observed.table.name).items():
            yield Finding(Level.OK, mention, f"DROP TABLE {name.quoted} when you are content")
    yield from trash.without_parent(context.primary)
    yield from trash.disagreeing_clocks(context)
    yield from grants.owners_backup(context.primary)
    for table in context.primary.rows(
        "SELECT source::oid, source::text AS name FROM archiver.conversions"
    ):
        if holder(context.primary, table.source) is None:
            yield warning(
                f"the conversion of {table.name} is unfinished, and its log keeps growing",
                "run `archiver partition` on it again, or add --abort",
            )
    yield from archives.findings(context, overview)
    yield from link.findings(context, overview.inventories)
    yield from migrations.findings(context, overview)
    yield from zabbix.findings(context.primary, (observed.table for observed in overview.tables))
    history = store.recent_runs(context.primary)
    yield from runs.last_run(history, context.now)
    for server in with_primary(overview.inventories):
        yield runs.wraparound(context, server, history)


def _overdue(context: Context, state: TableState) -> Iterator[Finding]:
    late = plan(context.config, [state], context.now - partitions.GRACE)
    for verb, actions in groupby((a for a in late if a.reported_if_overdue), lambda a: a.verb):
        labels = first_and_count([action.label for action in actions])
        yield warning(f"overdue: {verb} {labels}", partitions.RUN)
