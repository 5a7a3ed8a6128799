"""Each kind of table in which we keep rows: how to read it, and how to take rows out of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from archiver.archive import link, verify
from archiver.archive.following import StoredSchema
from archiver.archive.layouts.registry import LAYOUTS
from archiver.archive.projection import from_archive
from archiver.catalog import servers
from archiver.catalog.definition import Column, Definition, describe, exists
from archiver.changes.cutover import retry_when_disturbed
from archiver.convert.leftovers import leftovers
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.sql import Name, Sql, ident, idents, join, load, raw, sql
from archiver.erasure import traces
from archiver.erasure.matches import REMOTE, Matches, Reading, row_hash
from archiver.journal import installation, origin, store
from archiver.journal.records import ArchivedTable, Attempt, Location, TrashedTable
from archiver.relocate import cleanup
from archiver.schema import ddl
from archiver.schema.exchange import retired_name, staged_name
from archiver.tables.model import Partition, Table
from archiver.tables.observe import on_users_search_path
from archiver.trash import local

BATCH_ROWS = 10_000
# Through the link each row is a round trip, and we cannot see who waits for it on the archive.
BATCH_ROWS_BY_LINK = 300


@dataclass(frozen=True)
class Holder(ABC):
    table: Table

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    def bound(self) -> str | None:
        """That of the partition that it is, or was."""
        return None

    @abstractmethod
    def reading(self, context: Context) -> Reading: ...

    @abstractmethod
    def remove(self, context: Context, matches: Matches) -> int:
        """Returns how many rows went. Only a live partition still has them in its files then."""


def holders(context: Context, table: Table) -> Iterator[Holder]:
    """The live partitions come last, so that a kill leaves the rows by which copies are found."""
    yield from (KeptSource(table, a) for a in table.attempts if a.state == "kept")
    yield from (Unpartitioned(table, name) for name in leftovers(context.primary, table.name))
    for trashed in table.trash:
        if isinstance(trashed, TrashedTable):
            yield LocalTrash(table, trashed)
        else:
            yield ArchivedTrash(table, trashed)
    for partition in (p for p in table.children if p.tier != "foreign"):
        yield from (Live(table, partition, name) for name in partition.parts or [partition.name])


def label_of(table: Table, partition: Partition) -> str:
    return table.label(partition.span) if partition in table.partitions else str(partition.name)


@dataclass(frozen=True)
class Live(Holder):
    """A partition. Its triggers fire as for any DELETE; a columnar one can have no such trigger."""

    partition: Partition
    name: Name  # its own, or that of one part of a container

    @property
    def label(self) -> str:
        label = label_of(self.table, self.partition)
        return f"the local part of {label}" if self.name == self.partition.late else label

    @property
    def bound(self) -> str:
        return self.partition.bound

    @property
    def _archived(self) -> ArchivedTable | None:
        return None if self.name == self.partition.late else self.partition.archived

    @property
    def _columnar(self) -> ArchivedTable | None:
        archived = self._archived
        return archived if archived and archived.layout == "columnar" else None

    def reading(self, context: Context) -> Reading:
        columns = self.table.parent.columns
        ctid = [] if self._columnar else [raw("ctid AS archiver_ctid")]
        rows = _hashed([idents(self.table.parent.names), *ctid], columns, self.name)
        return Reading(rows, has_ctid=bool(ctid))

    def remove(self, context: Context, matches: Matches) -> int:
        table, name = self.table, self.name
        if archived := self._columnar:  # its rows have no ctid, so the link cannot name one
            names = StoredSchema.present(context.primary, table.name, name, archived).names
            columns = [replace(c, name=names[c.name]) for c in table.parent.stored_columns]
            return _remove_on_archive(context, archived, columns, matches, rewrite=False)
        size = BATCH_ROWS_BY_LINK if self._archived else BATCH_ROWS
        hashed = row_hash(table.parent.columns)
        statements = (
            load("erasure/delete_batch", partition=name, hash=hashed, **batch._asdict())
            for batch in matches.batches(size)
        )
        return sum(retry_when_disturbed(context, partial(_delete, context, s)) for s in statements)


@dataclass(frozen=True)
class KeptSource(Holder):
    """It goes whole: its rows are in the partition that has taken its place."""

    attempt: Attempt

    @property
    def label(self) -> str:
        return f"the kept source of {self.table.label(self.table.span(self.attempt.bound))}"

    @property
    def bound(self) -> str:
        return self.attempt.bound

    def reading(self, context: Context) -> Reading:
        place, sealed = self.attempt.source.place, self.attempt.source.sealed
        rows = "SELECT *, NULL::bytea AS archiver_hash FROM {}"
        if place.server is PRIMARY:
            return Reading(sql(rows, place.relation))
        # Without a record of its columns, no condition on them works.
        columns = [
            replace(c, name=c.known_as, generated=None) for c in (sealed.columns if sealed else ())
        ]
        parts, local_part = [REMOTE], retired_name(self.attempt.id)
        parts += [local_part] if exists(context.primary, local_part) else []
        names = idents(column.name for column in columns)
        both = join((sql("SELECT {} FROM {}", names, part) for part in parts), " UNION ALL ")
        listed = ddl.column_list(columns, defaults=False, foreign=True)
        return Reading(
            sql(rows, sql("({}) AS t", both)), create_remote=_remote(self.table, place, listed)
        )

    def remove(self, context: Context, matches: Matches) -> int:
        cleanup.finish(context, self.table, self.attempt)
        return matches.count


@dataclass(frozen=True)
class Unpartitioned(Holder):
    """The plain table that a conversion has left. No migration has reached it since."""

    name: Name

    @property
    def label(self) -> str:
        return str(self.name)

    def reading(self, context: Context) -> Reading:
        return Reading(_hashed([raw("*")], describe(context.primary, self.name).columns, self.name))

    def remove(self, context: Context, matches: Matches) -> int:
        return _rebuild(context, self.table, self.name, matches)


@dataclass(frozen=True)
class _Trash(Holder):
    trashed: ArchivedTable | TrashedTable

    @property
    def label(self) -> str:
        return f"{self.table.label(self.table.span(self.bound))} in the trash"

    @property
    def bound(self) -> str:
        return self.trashed.bound


@dataclass(frozen=True)
class LocalTrash(_Trash):
    trashed: TrashedTable

    def reading(self, context: Context) -> Reading:
        """It lacks the columns whose present values cannot be known."""
        session, name = context.primary, self.trashed.relation
        known, doubts = local.values_now(session, self.table, self.trashed)
        rows = _hashed(known, describe(session, name).columns, name)
        if not doubts:
            rows = sql("SELECT * FROM {}", local.with_generated(self.table, sql("({}) AS t", rows)))
        return Reading(rows)

    def remove(self, context: Context, matches: Matches) -> int:
        return _rebuild(context, self.table, self.trashed.relation, matches)


@dataclass(frozen=True)
class ArchivedTrash(_Trash):
    trashed: ArchivedTable

    def _stored(self, context: Context) -> Definition:
        return verify.stored_definition(context, self.trashed, self.label)

    def reading(self, context: Context) -> Reading:
        table, trashed, stored = self.table, self.trashed, self._stored(context)
        schema = StoredSchema.present(context.primary, table.name, table.name, trashed)
        archive = context.session(trashed.archive)
        projection = from_archive(archive, stored, schema, table.parent.columns)
        hashed = sql("({}) AS t", _hashed([raw("*")], stored.columns, REMOTE))
        return Reading(
            sql("SELECT * FROM {}", projection.over(hashed, "archiver_hash")),
            create_remote=_remote(
                table, trashed.location(stored.name.schema), projection.logged_columns
            ),
        )

    def remove(self, context: Context, matches: Matches) -> int:
        columns = self._stored(context).columns
        return _remove_on_archive(context, self.trashed, columns, matches, rewrite=True)


def _hashed(values: Sequence[Sql], columns: Sequence[Column], source: Name) -> Sql:
    hashed = sql("{} AS archiver_hash", row_hash(columns))
    return sql("SELECT {} FROM {}", join([*values, hashed]), source)


def _remote(table: Table, location: Location, columns: Sql) -> Sql:
    assert location.server is not PRIMARY
    return sql(
        "CREATE FOREIGN TABLE {} ({}) SERVER {}"
        " OPTIONS (schema_name {}, table_name {}, fetch_size {})",
        REMOTE,
        columns,
        ident(origin.link_name(location.server)),
        location.relation.schema,
        location.relation.name,
        link.read_options(table.config, location.layout, row_bytes=4000)["fetch_size"],
    )


def _delete(context: Context, statement: Sql) -> int:
    session = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, session), on_users_search_path(session):  # for the table's triggers
        return session.execute(statement).rowcount


def _rebuild(context: Context, table: Table, name: Name, matches: Matches) -> int:
    """Replace a local table that nothing writes with one that lacks the rows, all at once."""
    session, staged = context.session(PRIMARY, Purpose.READER), staged_name(store.new_id())
    with giving_way(context, session), session.transaction():
        session.execute(sql("LOCK {} IN SHARE MODE", name))
        like = describe(session, name)
        listed = matches.sent_to(session, like.columns)
        session.run(*ddl.create_table(staged, like))
        copy = ddl.copy_rows(staged, sql("{} WHERE NOT {}", name, listed), like.columns)
        kept = session.execute(copy).rowcount
        removed: int = session.value(sql("SELECT count(*) FROM {}", name)) - kept
        # Its owner can be given a table only in a schema in which it may create one.
        beside_parent = Name(table.name.schema, staged.name)
        session.run(
            sql("DROP TABLE {}", name),
            *ddl.rename(staged, beside_parent),
            ddl.alter(beside_parent, "OWNER TO {}", ident(like.owner)),
            *ddl.rename(beside_parent, name),
            *ddl.add_checks(name, like.checks),
            *(step for i in like.indexes for step in ddl.create_index(name, i, i.name or "")),
            *ddl.copy_attributes(name, like),
            *ddl.copy_triggers(like),
        )
    return removed


def _remove_on_archive(
    context: Context,
    archived: ArchivedTable,
    columns: Sequence[Column],
    matches: Matches,
    *,
    rewrite: bool,
) -> int:
    """Delete rows by their hash over these stored columns, in one transaction with any rewrite."""
    namespace = installation.open_archive(context, archived.archive)
    session, relation = (
        context.session(archived.archive, Purpose.READER),
        Name(namespace, archived.name),
    )
    logged_hash = sql("SELECT {}.row_hash({}, '')", ident(namespace), archived.name)
    parts = LAYOUTS[archived.layout].tables(relation) if rewrite else []
    with giving_way(context, session):
        with session.transaction():
            delete = load(
                "erasure/delete_on_archive",
                relation=relation,
                listed=matches.sent_to(session, columns),
                hash=raw(session.value(logged_hash)),
                writes=Name(namespace, "writes"),
                tag=archived.name,
            )
            removed = session.execute(delete).rowcount
            for part in parts:
                _copy_to_new_files(session, part)
                traces.renew_statistics(session, namespace, part)
        if not servers.facts(session).copy_compresses:  # btrfs then compresses only this
            for part in parts:
                session.execute(sql("VACUUM FULL {}", part))
    return removed


def _copy_to_new_files(session: Session, table: Name) -> None:
    """VACUUM FULL would take along the deleted rows that some old snapshot can still see."""
    session.run(ddl.alter(table, "SET UNLOGGED"), ddl.alter(table, "SET LOGGED"))
