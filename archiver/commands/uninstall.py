"""`uninstall`: bring everything home, and only then remove all that is ours.

The journal goes last, so the command can be killed anywhere and run again.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import get_args

from archiver.actions.base import Action
from archiver.actions.recover import Recover
from archiver.actions.relocations import Restore
from archiver.actions.runner import Runner
from archiver.actions.trash import Purge
from archiver.archive.inventory import inventory
from archiver.archive.upgrade import upgrade_reachable
from archiver.catalog.definition import exists
from archiver.config import TableConfig
from archiver.convert import steps as conversion
from archiver.db import PRIMARY, Context
from archiver.db.sql import Name, load
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import installation, store
from archiver.journal.installation import SCHEMA
from archiver.journal.records import ArchivedTable
from archiver.periods import Epoch
from archiver.schema import exchange
from archiver.setup import keys, removal
from archiver.setup.admin import open_script
from archiver.setup.script import Script
from archiver.tables.model import ConfiguredTable, Table
from archiver.tables.observe import configured, find, observe


@dataclass(frozen=True)
class UninstallOptions:
    primary_admin: str | None = None
    archive_admin: Sequence[str] = ()
    purge_trash: bool = False
    dry_run: bool = False


def uninstall(context: Context, options: UninstallOptions) -> int:
    """Returns the exit code."""
    if not installation.version(context.primary, SCHEMA):
        context.report.result("nothing to do: archiver is not installed on the primary")
        return 0
    installation.require(context.primary)
    upgrade_reachable(context)
    namespace = installation.namespace(context)
    runner = Runner(context, dry_run=options.dry_run)
    with ExitStack() as stack:
        primary = open_script(stack, context.primary, options.primary_admin)
        remotes = [
            open_script(stack, context.session(name), *options.archive_admin)
            for name in context.config.archives
            if installation.version(context.session(name), namespace)
        ]
        tables = [observe(context, found) for found in _claim(context, runner, stack)]
        if not runner.errors:
            runner.fail(*_refusals(context, options, tables, primary, remotes))
        if not runner.errors:
            runner.execute([action for table in tables for action in _actions(table)])
        if runner.errors or runner.postponed:
            return runner.exit_code or 1
        for name in context.primary.column(load("rollups/all")):
            context.report.result(f"the rollup {name} stays, as an ordinary table")
        if options.dry_run:
            _preview(context, tables, [*remotes, primary], namespace)
        else:
            _tidy_tables(context, tables)
            _remove(context, primary, remotes, namespace)
    return 0


def _claim(context: Context, runner: Runner, stack: ExitStack) -> list[ConfiguredTable]:
    """Keep other archivers off every table. Returns those that the journal has something of."""
    known = {found.oid: found for found in configured(context)[0]}
    query = "SELECT source::text FROM archiver.conversions JOIN pg_class ON oid = source"
    converting = context.primary.column(query)
    runner.lock(stack, known.values())
    parents = context.primary.column(load("uninstall/parents"))
    found = {name: find(context, name, TableConfig()) for name in (*parents, *converting)}
    runner.lock(stack, (table for table in found.values() if table.oid not in known))
    tables = [known.get(found[n].oid) or _guess_settings(context, found[n]) for n in parents]
    return [table.with_settings(keep_source=0, archive_after=None) for table in tables]


def _guess_settings(context: Context, found: ConfiguredTable) -> ConfiguredTable:
    """For a table that is no longer configured. They affect only the labels of periods."""
    for epoch in (None, *get_args(Epoch)):
        with suppress(ConfigError):
            return observe(context, found.with_settings(epoch=epoch)).configured
    return found


def _refusals(
    context: Context,
    options: UninstallOptions,
    tables: Sequence[Table],
    primary: Script,
    remotes: Sequence[Script],
) -> Iterator[ArchiverError]:
    """All that would be lost, and all that would stop the removal at the end."""
    for table in tables:
        yield from _rows_at_risk(context, table, options)
    leaving = [name for table in tables for name in _local_relations(table)]
    yield from removal.in_the_way(
        context.primary, SCHEMA, (name for name in leaving if exists(context.primary, name))
    )
    yield from removal.lacking_rights(primary, SCHEMA)
    accounted = {name for table in tables for name in _archived_names(table)}
    for remote in remotes:
        namespace = installation.open_archive(context, str(remote.own.server))
        for item in inventory(remote.own, namespace).values():
            if item.name not in accounted:
                yield ArchiverError(
                    f"the orphan {item.name} on {remote.own.label}, of {item.parent} {item.bound},"
                    " would be lost",
                    hint="take what you need and remove it; see 'Orphans' in the operations guide",
                )
        yield from removal.in_the_way(remote.own, namespace)
        yield from removal.lacking_rights(remote, namespace)


def _rows_at_risk(
    context: Context, table: Table, options: UninstallOptions
) -> Iterator[ArchiverError]:
    for trashed in () if options.purge_trash else table.trash:
        yield ArchiverError(
            f"{table.label(table.span(trashed.bound))} is in the trash, and would be lost",
            hint="put it back with `archiver undrop`, or give it up with --purge-trash",
        )
    if any(partition.tier == "offline" for partition in table.partitions):
        yield ArchiverError(
            f"{table.name} has offline partitions, whose archived rows would be lost",
            hint="run `archiver online` first",
        )
    for partition in table.partitions if table.moved_keys else ():
        if partition.tier == "foreign":
            yield ArchiverError(
                f"the keys of {table.name} cannot go back on it beside {partition.name}",
                hint="detach that foreign table, which is not ours",
            )
    for archive in sorted(table.archives - context.config.archives.keys()):
        yield ConfigError(
            f"{table.name} has rows on archive {archive}, which is not configured",
            hint="add it again",
        )


def _local_relations(table: Table) -> Iterator[Name]:
    """What bringing a table home removes from the primary."""
    yield from (partition.name for partition in table.partitions if partition.archived)
    yield from (exchange.retired_name(attempt.id) for attempt in table.attempts)
    yield from (t.relation for t in table.trash if not isinstance(t, ArchivedTable))


def _archived_names(table: Table) -> Iterator[str]:
    """What bringing a table home removes from the archives."""
    yield from (partition.archived.name for partition in table.partitions if partition.archived)
    yield from (t.name for t in table.trash if isinstance(t, ArchivedTable))
    for attempt in table.attempts:
        yield from (attempt.source.place.relation.name, attempt.target.relation.name)


def _actions(table: Table) -> Iterator[Action]:
    for attempt in table.attempts:
        reason = "it has a kept source" if attempt.state == "kept" else "work was interrupted"
        yield Recover(table, table.span(attempt.bound), reason, attempt=attempt)
    for partition in reversed(table.partitions):
        if partition.archived:
            yield Restore(table, partition.span)
    for trashed in table.trash:
        yield Purge(table, table.span(trashed.bound), trashed=trashed)


def _preview(
    context: Context, tables: Sequence[Table], scripts: Sequence[Script], namespace: str
) -> None:
    for table in tables:
        if table.moved_keys:
            context.report.result(f"would put the keys back on {table.name}")
    for script in scripts:
        schema = SCHEMA if script.own.server is PRIMARY else namespace
        context.report.result(f"would remove schema {schema} and the link from {script.own.label}")


def _tidy_tables(context: Context, tables: Sequence[Table]) -> None:
    for unfinished in store.CONVERSIONS.read(context.primary):
        conversion.discard(context, unfinished)
    for table in tables:
        keys.move_up(context, observe(context, table.configured))
    if unfinished_parents := context.primary.column(load("uninstall/parents")):
        raise ArchiverError(
            f"the journal still has something of {unfinished_parents[0]}",
            hint="`archiver check` says what",
        )
    removal.remove_traces(context)


def _remove(context: Context, primary: Script, remotes: Sequence[Script], namespace: str) -> None:
    for remote in remotes:
        removal.plan_archive(context, remote, namespace)
    removal.plan_primary(primary)
    linked = "SELECT DISTINCT srvversion FROM pg_foreign_server WHERE srvtype = 'archiver'"
    for archive in set(context.primary.column(linked)) - context.config.archives.keys():
        context.report.warning(
            f"archive {archive} is no longer configured; its schema {namespace} and role"
            f" {installation.link_role(namespace, archive)} are left as they are"
        )
    for script in (*remotes, primary):
        script.run(context.report)
        context.report.result(f"removed archiver from {script.own.label}")
        if statement := removal.left_for_admin(script.own, namespace):
            context.report.warning(
                f"if nothing else needs it, a superuser can finish on {script.own.label} with:"
                f" {statement}"
            )
