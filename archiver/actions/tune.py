"""Bringing archived partitions in line with `remote_estimates` and `keep_indexes`."""

from collections.abc import Iterator
from dataclasses import dataclass

from psycopg import errors

from archiver.actions.base import Action, Night
from archiver.actions.relocations import Compact
from archiver.archive import statistics, tuning
from archiver.archive.tuning import IndexChanges
from archiver.db import Context, DatabaseError, Purpose
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import Name, ident, join, raw, sql, when
from archiver.errors import BusyError
from archiver.journal import installation
from archiver.schema import ddl
from archiver.tables.model import Table


class SetOptions(Action):
    """Change the options of a foreign table. It needs no archive."""

    verb, done, priority = "tune", "tuned {}", 45

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        for partition in night.partitions():
            if changes := night.state.tuning.options.get(partition.span):
                yield cls(night.table, partition.span, _described(changes))

    @property
    def archives(self) -> set[str]:
        return set()

    @property
    def bytes(self) -> int:
        return 0

    def execute(self, context: Context, table: Table) -> str:
        partition = table.at(self.span)
        assert partition.archived is not None
        name = partition.foreign_table
        present = tuning.foreign_tables(context, table)[name].options
        changes = tuning.option_changes(table.config, partition.archived, present)
        clauses = [
            sql(
                "{} {} {}",
                raw("DROP" if value is None else "SET" if option in present else "ADD"),
                ident(option),
                when(value, "{}", value),
            )
            for option, value in changes.items()
        ]
        if clauses:
            alter = sql("ALTER FOREIGN TABLE {} OPTIONS ({})", name, join(clauses))
            run_with_locks(context, f"tuning {self.label}", [name], alter)
        return _described(changes)


def _described(changes: dict[str, str | None]) -> str:
    return ", ".join(f"{name} = {value or 'false'}" for name, value in changes.items())


@dataclass(frozen=True, kw_only=True)
class IndexOnArchive(Action):
    """Build and drop indexes of an archived table, while it is read and written."""

    verb, done, priority = "index", "indexed {}", 105
    heavy = True

    changes: IndexChanges

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        rewritten = {action.span for action in Compact.due(night)}
        for p in night.partitions():
            if (changes := night.state.tuning.indexes.get(p.span)) and p.span not in rewritten:
                reason = f"{len(changes.missing)} to build, {len(changes.unwanted)} to drop"
                yield cls(night.table, p.span, reason, changes=changes)

    def execute(self, context: Context, table: Table) -> str:
        archived, changes = table.at(self.span).archived, self.changes
        if archived is None or archived.name != changes.wanted.table.name:
            return "a rewrite has seen to it"
        installation.open_archive(context, archived.archive)
        relation, session = changes.wanted.table, context.session(archived.archive, Purpose.WRITER)

        def drop(name: str) -> None:
            index = Name(relation.schema, name)
            session.execute(sql("DROP INDEX CONCURRENTLY IF EXISTS {}", index))

        try:
            with giving_way(context, session):
                for name in changes.unfinished:
                    drop(name)
                for name in changes.missing:
                    drop(name)  # what is left of an earlier try in this run
                    index = changes.wanted.definition(session, name)
                    session.execute(ddl.build_index(relation, index, name, concurrently=True))
                    if not index.plain:  # an expression has statistics of its own
                        session.execute(sql("ANALYZE {}", relation))
                for name in changes.unwanted:
                    drop(name)
        except DatabaseError as error:
            if error.is_a(errors.LockNotAvailable):
                raise BusyError(
                    f"gave up indexing {self.label}: a transaction on {session.label} did not end",
                    hint="the next `archiver run` tries again; or raise lock_patience",
                ) from error
            if error.is_a(errors.UndefinedObject):
                error.hint = "create its extension on the archive, or leave it out of keep_indexes"
            raise
        return f"{len(changes.missing)} built, {len(changes.unwanted)} dropped"


class AnalyzeParent(Action):
    """Gather the statistics of the whole table."""

    verb, done, priority = "analyze", "analyzed {}", 75
    heavy = True

    @classmethod
    def due(cls, night: Night) -> Iterator[Action]:
        if night.state.tuning.parent_lacks_statistics:
            yield cls(night.table, reason="it has no statistics, or has doubled since")

    @property
    def archives(self) -> set[str]:
        return self.table.archives

    def execute(self, context: Context, table: Table) -> str:
        statistics.analyze_parent(context, table)
        return ""
