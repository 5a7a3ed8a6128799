"""Keeping the rollups: their privileges, their tables and their buckets."""

from collections.abc import Collection, Iterator, Sequence

from archiver.actions.base import Action
from archiver.actions.create import Cover, Create
from archiver.actions.relocations import Relocation
from archiver.db import Context
from archiver.db.locks import run_with_locks
from archiver.report import plural
from archiver.rollups import fill, records, tables
from archiver.rollups.survey import survey
from archiver.tables.model import Partition, Table
from archiver.tables.observe import observe


class ShareRollups(Action):
    """Do what the event trigger would have done after a GRANT or a REVOKE."""

    verb, done, priority = "share the rollups of", "shared the rollups of {} like the table", 5

    def execute(self, context: Context, table: Table) -> str:
        locked = records.tables_of(context.primary, table.name) or [table.name]
        run_with_locks(context, f"sharing {locked[0]}", locked, tables.share(table.name))
        return ""


class PrepareRollups(Action):
    """Make the rollup tables, or have them follow a migration."""

    verb, done, priority = "prepare the rollups of", "prepared the rollups of {}", 103

    def execute(self, context: Context, table: Table) -> str:
        return "; ".join(fill.prepare(context, table, table.config.rollups))


class RollUp(Action):
    """Fill and mend the buckets of a partition, once it is where this run will leave it."""

    verb, done, priority = "roll up", "rolled up {}", 104
    heavy = True

    def waits_for(self, context: Context) -> str:
        table = observe(context, self.table.configured)
        return (
            ""
            if fill.is_prepared(context, table, table.config.rollups)
            else f"{table.name} lacks its rollup tables"
        )

    def partitions(self, table: Table) -> Sequence[Partition]:
        return [table.at(self.span)]

    def execute(self, context: Context, table: Table) -> str:
        counts = [
            fill.roll_up(context, table, table.config.rollups, partition)
            for partition in self.partitions(table)
        ]
        return f"wrote {plural(sum(counts), 'row')}"


class RollUpStrays(RollUp):
    """The same for the catch-alls and the default partition."""

    verb, done = "roll up the strays of", "rolled up the strays of {}"

    def partitions(self, table: Table) -> Sequence[Partition]:
        return table.fallbacks


def rollups_due(
    context: Context, table: Table, archives: Collection[str], planned: Sequence[Action]
) -> Iterator[Action]:
    """What a table's rollups need once the planned actions are done. `archives` are those up.

    If the rollups are refused, it raises after it has given what keeps them private.
    """
    others = [action for action in planned if action.table.name == table.name]
    if not tables.is_shared(context.primary, table.name):
        yield ShareRollups(table, reason="their privileges differ from the table's")
    if (found := survey(context, table, table.config.rollups, archives)) is None:
        return
    found.require_possible(context)
    if found.changes:
        doings = dict.fromkeys(change.doing for change in found.changes)
        yield PrepareRollups(table, reason="; ".join(doings))
    if not table.config.rollups:
        return
    begun = [action for action in others if action.span.start < found.horizon]
    reasons = {a.span: "this run writes it" for a in begun if isinstance(a, Create | Relocation)}
    strays = ["the partitions change" for a in begun if isinstance(a, Create | Cover)]
    for source in found.sources:
        if source.places is not None and (reason := found.backlog(source)):
            if source.is_fallback:
                strays.append(reason)
            else:
                reasons[source.partition.span] = reason
    yield from (RollUp(table, span, reasons[span]) for span in sorted(reasons))
    if strays and table.fallbacks:
        yield RollUpStrays(table, reason=strays[-1])
