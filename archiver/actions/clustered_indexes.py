"""Having clustered partitions follow a change of `keep_indexes`, without a rewrite."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from archiver.actions.base import Action, Night
from archiver.actions.relocations import Cluster, Move
from archiver.archive.layouts import brin
from archiver.catalog.definition import CLUSTERED_MARK, Definition, Index, describe
from archiver.db import Context
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, sql
from archiver.schema import clustering, live_indexes, partitions
from archiver.tables.model import Table


@dataclass(frozen=True)
class _Change:
    hot: Definition
    wanted: Definition
    missing: list[Index]
    surplus: list[Index]


class IndexClustered(Action):
    """Build and drop the indexes of a clustered partition."""

    verb, done, priority = "reindex", "reindexed {}", 85
    heavy = reported_if_overdue = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        rewritten = {action.span for kind in (Cluster, Move) for action in kind.due(night)}
        for p in night.partitions():
            stays = p.tier == "clustered" and p.span not in rewritten
            if stays and not clustering.follows_keep_setting(night.table, p):
                yield cls(night.table, p.span, "keep_indexes has changed")

    def _change(self, context: Context, table: Table) -> _Change:
        partition = table.at(self.span)
        present = describe(context.primary, partition.name)
        finished = (i for i in present.indexes if not live_indexes.is_unfinished(i))
        present = replace(present, indexes=tuple(finished))
        hot = clustering.as_hot(context.primary, table, partition, present)
        order_by = partitions.sort_order(table, hot)
        wanted = clustering.as_clustered(table, hot, order_by, present.tablespace)
        has, needs = ({i.signature for i in like.indexes} for like in (present, wanted))
        missing = [index for index in wanted.indexes if index.signature not in has]
        marked = [index for index in present.indexes if index.comment == CLUSTERED_MARK]
        surplus = [i for i in present.indexes if i.signature not in needs and i not in marked]
        # The BRIN's columns depend on the btrees beside it.
        summary = brin.for_local(context.primary, present.name, wanted, order_by, table.key.column)
        outdated = [index for index in marked if index.columns != summary.columns]
        if outdated == marked:
            missing.append(summary)
        return _Change(hot, wanted, missing, [*surplus, *outdated])

    def preview(self, context: Context, table: Table) -> list[str]:
        change = self._change(context, table)
        return [f"{len(change.missing)} to build, {len(change.surplus)} to drop"]

    def execute(self, context: Context, table: Table) -> str:
        change, partition = self._change(context, table), table.at(self.span)
        built = live_indexes.add_missing(context, partition.name, change.missing)
        dropped = [Name(partition.name.schema, index.name or "") for index in change.surplus]
        run_with_locks(
            context,
            f"dropping indexes of {self.label}",
            [partition.name],
            *(sql("DROP INDEX {}", name) for name in dropped),
            *clustering.record(table, partition, change.hot, change.wanted),
        )
        remarks = [*(f"built {name}" for name in built), *(f"dropped {n.name}" for n in dropped)]
        return ", ".join(remarks) or "it had the right ones"
