"""Bringing a partition back, beside the rows that have arrived for its period meanwhile.

Those are first given a local partition of that period, and then merged in. One whose key is among
the rows from the trash is skipped, as the application would have been refused it.
"""

import time
from dataclasses import replace

from archiver.archive import parking
from archiver.archive.following import StoredSchema
from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.archive.projection import Projection
from archiver.carve import periods
from archiver.carve.cut import for_periods
from archiver.catalog.definition import Definition, Grant, describe, exists
from archiver.catalog.digest import digest
from archiver.changes import capture
from archiver.changes.cutover import cut_over
from archiver.changes.replay import Replay
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import Name, Sql, ident, raw, sql
from archiver.errors import ArchiverError, DamageError, DisturbedError
from archiver.journal import installation, lineage, store
from archiver.journal.log import Log
from archiver.journal.records import (
    ArchivedTable,
    Attempt,
    Location,
    RetiredSource,
    SavedDefinition,
    TrashedTable,
)
from archiver.periods import Span
from archiver.relocate import attempts
from archiver.relocate.job import creation_lock
from archiver.report import plural
from archiver.schema import ddl, exchange, foreign_keys, kept_keys, obstacles, partitions
from archiver.schema.foreign_keys import ForeignKey
from archiver.schema.kept_keys import KeptKey
from archiver.tables.model import Bounds, Table
from archiver.tables.observe import observe
from archiver.trash import local


def check(context: Context, table: Table, trashed: ArchivedTable | TrashedTable) -> None:
    """Raise whatever would be refused."""
    span = table.span(trashed.bound)
    doing = f"put {table.label(span)} back"
    for other in (p for p in table.partitions if p.span.overlaps(span)):
        if other.archived and other.archived.id == trashed.id:
            continue  # a first try has come this far
        if other.span != span or not other.is_local or other.subpartitioned:
            raise ArchiverError(
                f"cannot {doing}: {other.name} has taken its place",
                hint="detach that partition first or, if it has the same period, restore it",
            )
        in_the_way = obstacles.find(
            context.primary, other.name, table.name, obstacles.WHEN_DETACHING
        )
        obstacles.refuse(doing, in_the_way)
    _refuse_orphans(context, table, trashed)


def _refuse_orphans(context: Context, table: Table, trashed: ArchivedTable | TrashedTable) -> None:
    """Rows in the trash hold no referenced row, so some of those may have gone."""
    primary, stored = context.primary, None
    if isinstance(trashed, TrashedTable):
        reader = context.session(PRIMARY, Purpose.READER)
        rows = local.rows_now(primary, table, trashed)
    elif kept_keys.read(primary, table.name, trashed.bound):
        namespace = installation.open_archive(context, trashed.archive)
        reader = context.session(trashed.archive, Purpose.READER)
        rows = sql("{}", trashed.location(namespace).relation)
        stored = StoredSchema.present(primary, table.name, table.name, trashed).names
    else:
        return
    found = kept_keys.orphans(context, table.name, trashed.bound, reader, rows, stored)
    obstacles.refuse(f"put {table.label(table.span(trashed.bound))} back", found)


def as_offline(context: Context, table: Table, archived: ArchivedTable) -> None:
    """Take an archived table out of the trash and give it a stand-in, for `online` to merge."""
    primary, span = context.primary, table.span(archived.bound)
    parked = store.saved_definition(primary, archived, "parked")
    # Only to raise now if it could not be attached.
    parking.unpark(context, table, archived, parked.definition)

    def mark(stand_in: Name) -> list[Sql]:
        state = {"state": "offline", "stand_in": stand_in, "purge_at": None}
        lock = kept_keys.lock(table.name, archived.bound)
        return [lock, store.COPIES.update({"id": archived.id}, **state)]

    doing = f"putting {table.label(span)} back"
    if present := table.find(span):
        run_with_locks(context, doing, [present.name], *mark(present.name))
    else:
        home = store.saved_definition(primary, archived, "home")
        like = partitions.as_local(table, _revived(primary, table, parked), home)
        like = partitions.in_existing_tablespaces(context, table, like)
        cut = for_periods(context, table, [span])
        cut = replace(cut, new=(replace(like, unlogged=False), *cut.new[1:]))
        periods.apply(context, cut, doing, lambda session: session.run(*mark(like.name)))
    try:  # again, now that no more referenced rows can go
        _refuse_orphans(context, table, archived)
    except ArchiverError:
        state = {"state": archived.state, "stand_in": None, "purge_at": archived.purge_at}
        if archived.state == "trash":
            primary.execute(store.COPIES.update({"id": archived.id}, **state))
        raise


def from_local(context: Context, table: Table, trashed: TrashedTable) -> str:
    """Copy a table out of the trash, in the parent's present shape. Returns a remark."""
    span, id_, started = table.span(trashed.bound), store.new_id(), time.monotonic()
    staged, retired, log = (
        exchange.staged_name(id_),
        exchange.retired_name(id_),
        Log.of_attempt(id_),
    )
    writer = context.session(PRIMARY, Purpose.WRITER)
    saved = local.saved(writer, trashed)
    like = partitions.as_local(table, _revived(writer, table, saved), saved)
    like = partitions.in_existing_tablespaces(context, table, like)
    layout = Local(
        TableSpec(staged, like, table.key, Bounds.parse(trashed.bound), (table.key.column,))
    )
    source = RetiredSource(Location(PRIMARY, trashed.relation))
    attempt = Attempt(
        id_, trashed.bound, source, Location(PRIMARY, staged), "building", context.now
    )
    parent, label = table.parent, table.label(span)

    def require_undisturbed(session: Session) -> None:
        local.rows_now(session, table, trashed)
        if (
            describe(session, table.name) != parent
            or describe(session, late.name) != late
            or log.state(session) != trigger
        ):
            raise DisturbedError(
                f"{label} was altered meanwhile", hint="run the same command again"
            )

    def hand_over(session: Session) -> None:
        session.run(*statements)
        attempts.mark_swapped(session, id_, RetiredSource(Location(PRIMARY, retired)), label)

    with attempts.undone_on_failure(context, table, attempt):
        _load(context, layout, local.rows_now(writer, table, trashed), id_)
        writer.execute(lineage.continues(staged, saved.definition.oid))
        table = _with_partition(context, table, span)
        late = describe(writer, table.at(span).name)
        trigger = capture.start(context, log, PRIMARY, late.name)
        reader = context.session(PRIMARY, Purpose.READER)
        with giving_way(context, reader):
            capture.log_existing_rows(reader, log, late.name)
        reading = Projection(late, layout.columns)
        replay = Replay(log, writer, reading, writer, layout, skip_duplicates=True)
        add_foreign_keys(context, table.name, staged, trashed.bound)
        exchange.spare_default(context, table, trashed.bound)
        statements = [
            ddl.detach(table.name, late.name),
            *exchange.retire(late, retired, id_),
            exchange.write_protect(retired),
            *exchange.install(writer, table, staged, like, layout.indexes, late.indexes),
            *local.removal(trashed),
        ]
        cut_over(
            context,
            label,
            [*exchange.locked_with(table, late.name), trashed.relation],
            replay,
            started=started,
            require_undisturbed=require_undisturbed,
            hand_over=hand_over,
        )
    # No backup needs the table of the late rows, and its foreign keys would be in the way.
    table = replace(table, configured=table.configured.with_settings(keep_source=0))
    attempts.finish(context, table, id_, just_proven=True)
    remarks = [f"merged {plural(replay.applied.rows, 'late row')}"] if replay.applied.rows else []
    if replay.skipped:
        remarks.append(f"skipped {plural(replay.skipped, 'late row')} with a key that it had")
    return "; ".join(remarks)


def _load(context: Context, layout: Local, rows: Sql, attempt: str) -> None:
    """Fill and index the new table, and prove that it has these rows."""
    writer, target = context.session(PRIMARY, Purpose.WRITER), layout.relation
    columns = [column for column in layout.columns if not column.generated]
    with writer.transaction():
        writer.execute(creation_lock(attempt))
        layout.create(writer)
        writer.execute(ddl.copy_rows(target, rows, columns))
    found, expected = digest(writer, sql("{}", target), columns), digest(writer, rows, columns)
    if found != expected:
        raise DamageError(f"the copy from the trash has {found.difference(expected)}")
    layout.index(writer)
    layout.open_for_writes(writer)
    writer.execute(sql("ANALYZE {}", target))


def add_foreign_keys(context: Context, parent: Name, staged: Name, bound: str) -> None:
    """Give a staged partition its foreign keys, validated, or ATTACH would scan under the lock."""
    reader = context.session(PRIMARY, Purpose.READER)
    keys: list[ForeignKey | KeptKey] = [
        *foreign_keys.read(reader, parent),
        *kept_keys.read(reader, parent, bound),
    ]
    for key in (key for key in keys if key.valid):
        name = ident(key.name)
        add = ddl.alter(staged, "ADD CONSTRAINT {} {} NOT VALID", name, raw(key.text))
        run_with_locks(context, f"adding {key.name}", [key.references, staged], add)
        with giving_way(context, reader):
            reader.execute(ddl.alter(staged, "VALIDATE CONSTRAINT {}", name))


def _with_partition(context: Context, table: Table, span: Span) -> Table:
    if not table.find(span):
        periods.carve(context, table, span)
    return observe(context, table.configured)


def _revived(session: Session, table: Table, saved: SavedDefinition) -> Definition:
    """A dropped partition, with the parent's present columns and what still holds of its own."""
    old, parent = saved.definition, table.parent
    name, holder = old.name, table.find(table.span(old.bound or ""))
    if exists(session, name) and not (holder and holder.name == name):
        name = Name(name.schema, ddl.free_name(session, name, "_"))
    like = partitions.child_of(parent, name, old.bound or "", old)
    grants = tuple(grant for grant in old.grants if _still_given(grant, parent))
    like = replace(like, comment=old.comment, grants=grants, has_acl=bool(grants))
    names = saved.names.now(table.column_names)
    if name != old.name or any(then != now for then, now in names.items()):
        return replace(like, policies=())  # their text would mean something else
    inherited = {check.name for check in parent.checks}
    own = [] if old.kind == "f" else [c for c in old.checks if c.name not in inherited]
    triggers = tuple(trigger for trigger in old.triggers if not trigger.inherited)
    return replace(like, checks=(*like.checks, *own), triggers=triggers)


def _still_given(grant: Grant, parent: Definition) -> bool:
    """A REVOKE could not reach the partition while it was in the trash."""
    return grant.grantee == parent.owner or (grant in parent.grants and not parent.row_security)
