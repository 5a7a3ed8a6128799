"""Showing that an archived table still holds what was moved, plus the application's writes."""

from datetime import datetime

from archiver.archive import id_limits
from archiver.catalog.definition import Definition, describe, exists
from archiver.catalog.digest import Digest, sum_hashes
from archiver.db import Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.sql import Name, Sql, ident, raw, sql
from archiver.errors import DamageError
from archiver.journal import installation, origin, store
from archiver.journal.records import ArchivedTable
from archiver.tables.model import Bounds, Partition, Table

HINT = (
    "restore the archive from a backup; to keep the partition as it is now,"
    " run `archiver compact --accept-damage` on it"
)
MISSING_HINT = (
    "if the primary was restored from a backup, run `archiver init --adopt`; otherwise restore the"
    " archive from one that is newer than the move"
)


def missing(label: str, archived: ArchivedTable) -> DamageError:
    return DamageError(
        f"{label} is damaged: {archived.name} is missing from archive {archived.archive}",
        hint=MISSING_HINT,
    )


def stored_definition(context: Context, archived: ArchivedTable, label: str) -> Definition:
    """The definition of an archived table. Raises DamageError if it is missing."""
    session = context.session(archived.archive)
    relation = archived.location(installation.open_archive(context, archived.archive)).relation
    if not exists(session, relation):
        raise missing(label, archived)
    return describe(session, relation)


def writes_of(relation: Name) -> Sql:
    """A FROM item with its WHERE clause: the application's writes to an archived table."""
    return sql("{} WHERE tag = {}", Name(relation.schema, "writes"), relation.name)


def stored_hashes(session: Session, relation: Name) -> dict[str, str]:
    """The `column_hashes` by which an archived table's digest goes."""
    query = "SELECT stored, hash FROM {} WHERE tag = {}"
    return dict(session.rows(sql(query, Name(relation.schema, "columns"), relation.name)))


def verify_partition(context: Context, table: Table, partition: Partition) -> Digest:
    """`verify`, and that the parent leads to the right table, with the right columns."""
    assert partition.archived is not None
    label = table.label(partition.span)
    if partition.bound != partition.archived.bound:
        raise DamageError(
            f"{label} is attached with other bounds than it was archived with",
            hint=f"attach {partition.name} again {partition.archived.bound}",
        )
    present = verify(context, partition.archived, label)
    require_reached(context, table, partition)
    if partition.drifted:
        raise DamageError(
            f"{label} has its rows, but no longer the parent's columns", hint="run `archiver sync`"
        )
    read_through_parent(context, table, partition)
    return present


def require_reached(context: Context, table: Table, partition: Partition) -> None:
    """Raise unless an archived partition leads to its own table, in the very database that we see.

    Reading rows would not show that, since a stale copy of the archive has rows too.
    """
    if (archived := partition.archived) is None or partition.server is None:
        return
    namespace = installation.open_archive(context, archived.archive)
    foreign = partition.foreign_table
    query = "SELECT ftoptions @> {} FROM pg_foreign_table WHERE ftrelid = {}::regclass"
    options = [f"schema_name={namespace}", f"table_name={archived.name}"]
    if not context.primary.value(sql(query, options, foreign.quoted)):
        raise DamageError(
            f"{table.label(partition.span)} leads to another table than its own",
            detail=f"That is {namespace}.{archived.name}.",
            hint=f"set schema_name and table_name again with ALTER FOREIGN TABLE {foreign}",
        )
    if partition.parts:
        ids = id_limits.read(context.session(archived.archive), Name(namespace, archived.name))
        if not ids or ids.bounds != Bounds.parse(describe(context.primary, foreign).bound or ""):
            raise DamageError(
                f"{foreign} is attached for other ids than its archived table has",
                hint=f"attach it again {ids.bounds.clause() if ids else 'directly to the parent'}",
            )
    link_table = Name(installation.SCHEMA, partition.server)
    origin.look(context.primary, context.session(archived.archive), namespace, link_table)


def read_through_parent(context: Context, table: Table, partition: Partition) -> None:
    inside = Bounds.parse(partition.bound).condition(table.key)
    read = "SELECT ROW(p.*)::text FROM {parent} AS p WHERE {inside} LIMIT 1"
    context.primary.execute(sql(read, parent=table.name, inside=inside))


def verify(context: Context, archived: ArchivedTable, label: str) -> Digest:
    """Raise DamageError, or return the digest of the present rows."""
    stored = stored_definition(context, archived, label)
    session = context.session(archived.archive, Purpose.READER)
    with giving_way(context, session), session.transaction(one_snapshot=True):
        present = prove(session, archived, stored.name, label)
        position = log_position(session, stored.name)
    note_writes(context, archived, *position)
    return present


def log_position(session: Session, relation: Name) -> tuple[int, datetime | None]:
    """How many writes an archived table's log has, and the time of the last."""
    count, last = session.row(sql("SELECT count(*), max(at) FROM {}", writes_of(relation)))
    return count, last


def note_writes(
    context: Context, archived: ArchivedTable, writes: int, last: datetime | None
) -> None:
    """Remember on the primary how far an archived table's log has come."""
    if writes > archived.writes and not installation.is_standby(context.primary):
        context.primary.execute(
            store.COPIES.update({"id": archived.id}, writes=writes, last_write=last)
        )


def prove(session: Session, archived: ArchivedTable, relation: Name, label: str) -> Digest:
    """`verify`, within a snapshot that the caller holds."""
    require_all_writes(session, archived, relation, label)
    present, written = digests(session, relation)
    expected = archived.digest + written
    if present != expected:
        raise DamageError(
            f"{label} is damaged: {session.label} has {present.difference(expected)}",
            detail=f"{relation} has changed, and not through the parent.",
            hint=HINT,
        )
    return present


def digests(session: Session, relation: Name) -> tuple[Digest, Digest]:
    """That of an archived table's rows, and that of its logged writes. Call it in one snapshot."""
    hashed = session.value(sql("SELECT {}.row_hash({}, '')", ident(relation.schema), relation.name))
    written = sum_hashes(session, writes_of(relation), ident("hash"), "sign")
    return sum_hashes(session, sql("{}", relation), raw(hashed)), written


def require_all_writes(
    session: Session, archived: ArchivedTable, relation: Name, label: str
) -> None:
    """The log must still have every entry that it has been seen to have."""
    query = "SELECT count(*) >= {n} AND max(at) = {last} FROM {entries} AND at <= {last}"
    complete = sql(query, n=archived.writes, last=archived.last_write, entries=writes_of(relation))
    if archived.writes and not session.value(complete):
        raise DamageError(
            f"{label} is damaged: writes that {session.label} once had are gone",
            detail=f"It had {archived.writes:,} by {archived.last_write}."
            " Was an older backup restored?",
            hint=HINT,
        )
