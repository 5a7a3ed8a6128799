"""Taking what was derived from erased rows out of the rollups.

Buckets whose rows we still have, in the table or in the trash, are computed again. Of older ones
only the bucket itself is left to ask, and one that shows an erased row is deleted whole.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from psycopg import errors

from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session, UnreachableError
from archiver.db.locks import giving_way
from archiver.db.sql import Name, Sql, all_of, ident, join, load, raw, sql
from archiver.errors import ArchiverError
from archiver.journal.records import ArchivedTable, TrashedTable
from archiver.periods import Span
from archiver.report import plural
from archiver.rollups import compute, fill, records
from archiver.rollups.records import Field, Rollup
from archiver.rollups.shape import Shape
from archiver.rollups.survey import Survey, survey
from archiver.rollups.tables import PART_START, as_parts
from archiver.tables.model import Table
from archiver.tables.observe import on_users_search_path
from archiver.trash import local


@dataclass(frozen=True)
class Mended:
    """`tables` still have the old values in dead rows and statistics.

    Rewrite and analyze them. Do it in place, as VACUUM FULL does: the journal knows them by oid.
    """

    tables: Sequence[Name] = ()
    deleted: int = 0  # buckets of purged periods that showed an erased row
    unreached: Sequence[str] = field(default_factory=list)  # sentences for the operator


def mend_after_erase(context: Context, table: Table, condition: str) -> Mended:
    """Call it once the rows that meet `condition` are deleted from every tier and the trash.

    `table` must be freshly observed, and claimed. `condition` is the operator's SQL, in which the
    table goes by its bare name. It is safe to repeat, also when no row was left to delete. It is
    quickest before partitions are rewritten, which has them rolled up from the start.
    """
    rollups = records.read_rollups(context.primary, table.name)[0]
    if not rollups:
        return Mended()
    widths = [rollup.width for rollup in rollups]  # also those that are no longer configured
    fill.prepare(context, table, widths)
    unreached = []
    for partition in table.children:
        if partition.tier == "offline":
            unreached.append(f"the rollups of {table.label(partition.span)}, which is offline")
        else:
            fill.roll_up(context, table, widths, partition)
    found = survey(context, table, widths)
    if found is None:
        raise ArchiverError(f"{table.name} has unfinished work", hint="run `archiver run` first")
    trash = {(trashed.bound, trashed.purge_at): trashed for trashed in table.trash}
    gone = [
        table.span(record.bound)
        for record in found.final
        if not _from_trash(context, found, trash.get((record.bound, record.purge_at)))
    ]
    deleted, doubt = _from_buckets(context, found, gone, condition) if gone else (0, "")
    if doubt:
        periods = f"{plural(len(gone), 'period')} whose rows are gone"
        unreached.append(
            f"the rollups of {periods}: {doubt}; a condition on the series alone removes it all"
        )
    return Mended(records.tables_of(context.primary, table.name), deleted, unreached)


def _from_trash(
    context: Context, found: Survey, trashed: ArchivedTable | TrashedTable | None
) -> bool:
    """Compute a period again from the trash. False if a migration has made its rows unusable."""
    if trashed is None:
        return False
    table, reader = found.table, context.session(PRIMARY, Purpose.READER)
    try:
        if isinstance(trashed, ArchivedTable):
            reader, rows = fill.archived_rows(context, table, trashed, table.name)
        else:
            rows = local.with_generated(table, local.rows_now(context.primary, table, trashed))
    except UnreachableError:
        raise
    except ArchiverError:
        return False
    writer, span = context.session(PRIMARY, Purpose.WRITER), table.span(trashed.bound)
    with giving_way(context, writer, reader), writer.transaction():
        fill.recompute(writer, found, [(reader, rows)], [span], span.end)
    return True


def _from_buckets(
    context: Context, found: Survey, gone: Sequence[Span], condition: str
) -> tuple[int, str]:
    """Delete the buckets that show an erased row. Returns how many, and what they cannot show."""
    shape, writer = found.shape, context.session(PRIMARY, Purpose.WRITER)
    asked = next(
        (some for some in _field_sets(shape) if _is_enough(writer, shape, some, condition)), None
    )
    if asked is None:
        return 0, "a bucket does not have what the condition asks about"
    deleted, kind = 0, shape.time.portable_type
    create = "CREATE TABLE pg_temp.archiver_traces (series text, first {}, last {}) ON COMMIT DROP"
    with giving_way(context, writer), writer.transaction():
        writer.execute(sql(create, kind, kind))
        # The narrowest first, since a trace there also condemns the wider buckets around it.
        for rollup in found.rollups:
            eraser = _Eraser(writer, shape, rollup, gone, asked, condition)
            deleted += eraser.whole_buckets() + eraser.parts(found)
    if all(f.role == "series" for f in asked):
        return deleted, ""
    return deleted, "a bucket shows only its first and last instant and its extremes"


def _field_sets(shape: Shape) -> Iterator[list[Field]]:
    """The sets of fields in which a bucket shows values of one real row, the smallest first."""
    series = [f for f in shape.fields if f.role == "series"]
    time = [f for f in shape.fields if f.role == "time"]
    for values in ([], *([f] for f in shape.fields if f.role == "min")):
        yield [*series, *values]
        yield [*series, *time, *values]


def _is_enough(session: Session, shape: Shape, fields: Sequence[Field], condition: str) -> bool:
    """Whether a condition uses no other columns than those of some fields."""
    alias, names = shape.table.name.name, shape.table.parent.names
    columns = [sql("NULL::{} AS {}", raw(f.type), ident(shape.column(f).name)) for f in fields]
    # A condition on the whole row would work on a part of it too, and mean something else. Two
    # columns with the table's name make that name ambiguous.
    columns += [sql("NULL AS {}", ident(alias))] * (0 if alias in names else 2)
    if re.search(r"\.\s*\*", condition):
        return False
    query = "SELECT FROM (SELECT {} LIMIT 0) AS {} WHERE (\n{}\n) LIMIT 0"
    try:
        with on_users_search_path(session):
            session.execute(sql(query, join(columns), ident(alias), raw(condition)))
    except DatabaseError as error:
        if error.is_a(errors.ProgrammingError) and not error.is_a(errors.InsufficientPrivilege):
            return False
        raise
    return True


@dataclass(frozen=True)
class _Eraser:
    """Finds and deletes the traces in one rollup."""

    session: Session
    shape: Shape
    rollup: Rollup
    gone: Sequence[Span]
    asked: Sequence[Field]
    condition: str

    def whole_buckets(self) -> int:
        relation, time = self.rollup.relation, self.shape.time.name
        buckets = [self._bucket_at(start) for start in self._starts(relation, time)]
        whole = [bucket for bucket in buckets if any(span.contains(bucket) for span in self.gone)]
        return self._erase(relation, time, self.shape.fields, whole)

    def parts(self, found: Survey) -> int:
        parts, starts = self.rollup.parts, self._starts(self.rollup.parts, PART_START)
        spans = [
            compute.common(self._bucket_at(start), span)
            for start in starts
            for span in self.gone
            if span.start <= start < span.end
        ]
        deleted = self._erase(parts, PART_START, as_parts(self.shape.fields), spans)
        shared = filter(found.is_settled, sorted(set(map(self._bucket_at, starts))))
        compute.assemble(self.session, self.shape, self.rollup, shared)
        return deleted

    def _bucket_at(self, instant: datetime) -> Span:
        return self.rollup.width.bucket_at(instant, self.shape.zone)

    def _starts(self, relation: Name, column: str) -> list[datetime]:
        inside = compute.within(self.shape, column, compute.merged(self.gone))
        query = sql("SELECT DISTINCT {}::text FROM {} WHERE {}", ident(column), relation, inside)
        return [self.shape.table.key.instant(value) for value in self.session.column(query)]

    def _erase(
        self, relation: Name, start: str, fields: Sequence[Field], spans: Sequence[Span]
    ) -> int:
        names = {f.key: ident("archiver_bucket", f.name) for f in fields}
        parts = {
            "table": relation,
            "series": join(names[f.key] for f in fields if f.role == "series"),
            "start": ident("archiver_bucket", start),
            "firsts": compute.times(self.shape, (span.start for span in spans)),
            "lasts": compute.times(self.shape, (s.end - timedelta.resolution for s in spans)),
        }
        find = load(
            "rollups/find_traces",
            witnesses=self._witnesses(names),
            alias=ident(self.shape.table.name.name),
            condition=raw(self.condition),
            **parts,
        )
        path = self.session.value("SELECT current_setting('search_path')")
        with on_users_search_path(self.session):
            self.session.execute(find)
        self.session.execute(sql("SELECT set_config('search_path', {}, true)", path))
        self.session.execute("ANALYZE pg_temp.archiver_traces")
        return self.session.execute(load("rollups/delete_traces", **parts)).rowcount

    def _witnesses(self, names: dict[str, Sql]) -> Sql:
        """A query with each row that one bucket may stand for."""
        rows: list[list[Sql]] = [[]]
        for asked in self.asked:
            if asked.role == "time":
                choices = [raw("archiver_span.first"), raw("archiver_span.last")]
            elif asked.role == "min":
                choices = [names[asked.key], names[replace(asked, role="max").key]]
            else:
                choices = [names[asked.key]]
            name = ident(self.shape.column(asked).name)
            rows = [[*row, sql("{} AS {}", value, name)] for row in rows for value in choices]
        # A column that was added after the period had gone says nothing of its rows.
        counts = (names[replace(f, role="count").key] for f in self.asked if f.role == "min")
        known = all_of(sql("{} IS NOT NULL", count) for count in counts)
        return join((sql("SELECT {} WHERE {}", join(row), known) for row in rows), " UNION ALL ")
