"""Step 7, and recovery: whatever state an attempt was left in, bring it to an end."""

from collections.abc import Callable
from datetime import timedelta

from archiver.archive import verify
from archiver.archive.inventory import contents_row, drop_archived
from archiver.archive.projection import aliased
from archiver.archive.verify import writes_of
from archiver.catalog.definition import exists
from archiver.catalog.digest import digest
from archiver.changes import capture
from archiver.db import PRIMARY, Context, Purpose, ServerId, in_parallel
from archiver.db.locks import run_with_locks, with_locks
from archiver.db.sql import Name, ident, sql, when
from archiver.db.standbys import await_standbys, wal_position
from archiver.errors import ArchiverError, BusyError, DamageError
from archiver.journal import installation, store
from archiver.journal.log import Log
from archiver.journal.records import Attempt, Location
from archiver.relocate.job import creation_lock
from archiver.schema.exchange import retired_name, staged_late_name, staged_name
from archiver.tables.model import Table


def settle(context: Context, table: Table, attempt: Attempt) -> str:
    """Finish or undo what an earlier run left. Returns what was done."""
    if attempt.state in ("building", "abandoned"):
        if not abandon(context, attempt):
            raise BusyError("an earlier run has only just finished its swap", hint="run this again")
        return "removed what an unfinished attempt had left"
    return finish(context, table, attempt) or "dropped the source of a finished relocation"


def abandon(context: Context, attempt: Attempt, patience: float | None = None) -> bool:
    """Remove all that an attempt has made. False, and nothing done, if it has swapped after all."""
    # The swap updates the same row, so exactly one of the two happens, even if a swap whose
    # connection we lost is still committing.
    claim = sql(
        "UPDATE archiver.attempts SET state = 'abandoned'"
        " WHERE id = {} AND state IN ('building', 'abandoned')",
        attempt.id,
    )
    if not context.primary.execute(claim).rowcount:
        return False
    source = attempt.source.place

    def stop_capture_on_archive() -> None:
        if source.server is not PRIMARY:
            installation.open_archive(context, source.server)
            capture.stop(context, Log.of_attempt(attempt.id, source), source.server, patience)

    # One server that is down does not keep us from tidying the other.
    _each(
        lambda: capture.stop(context, Log.of_attempt(attempt.id), PRIMARY, patience),
        lambda: _drop_staged(context, attempt.id, patience),
        stop_capture_on_archive,
        lambda: _drop_target(context, attempt),
    )
    context.primary.execute(store.ATTEMPTS.delete(id=attempt.id))
    return True


def _each(*steps: Callable[[], None]) -> None:
    """Take every step, even after one has failed; then raise the first failure."""
    failures = []
    for step in steps:
        try:
            step()
        except ArchiverError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _drop_staged(context: Context, attempt: str, patience: float | None) -> None:
    """Within the lock budget, since that locks the tables that its foreign keys refer to."""
    staged = staged_name(attempt)
    context.primary.execute(creation_lock(attempt))
    context.primary.execute(sql("DROP TABLE IF EXISTS {}", staged_late_name(attempt)))
    query = sql("SELECT relkind FROM pg_class WHERE oid = to_regclass({})", staged.quoted)
    if kind := context.primary.value(query):
        drop = sql("DROP {} TABLE IF EXISTS {}", when(kind == "f", "FOREIGN"), staged)
        with_locks(
            context, f"dropping {staged}", [staged], lambda s: s.run(drop), patience=patience
        )


def _drop_target(context: Context, attempt: Attempt) -> None:
    target = attempt.target
    if target.server is PRIMARY:
        return
    installation.open_archive(context, target.server)
    session = context.session(target.server)
    session.execute(creation_lock(attempt.id))
    was_live = session.value(sql("SELECT was_live FROM {}", contents_row(target.relation)))
    if was_live or session.has_rows(writes_of(target.relation)):
        # This primary has gone back in time: a failover to a lagging standby, or a restore.
        context.report.warning(
            f"kept {target.relation} on {session.label}: it has been live, so it may have rows"
            " that this primary has lost"
        )
    else:
        drop_archived(context, target)


def finish(context: Context, table: Table, attempt: Attempt, *, just_proven: bool = False) -> str:
    """Drop the source of a swap, after a last proof. Returns why it is kept, if it is.

    `just_proven` says that no change has been replayed since the target was read back.
    """
    source, target, primary = attempt.source.place, attempt.target, context.primary
    for server in {source.server, target.server}:
        if server is not PRIMARY:
            installation.open_archive(context, server)
    if target.server is not PRIMARY:
        contents = Name(target.relation.schema, "contents")
        mark = "UPDATE {contents} SET was_live = true WHERE name = {name}"
        context.session(target.server).execute(
            sql(mark, contents=contents, name=target.relation.name)
        )
    positions = _note_positions(context, attempt)
    _prove(context, table, attempt, just_proven)
    if attempt.state == "swapped" and table.config.keep_source:
        until = context.now + timedelta(seconds=table.config.keep_source)
        _write_protect(context, source)
        primary.execute(store.ATTEMPTS.update({"id": attempt.id}, state="kept", keep_until=until))
        return f"the source is kept as {source.relation} until {until:%Y-%m-%d %H:%M} UTC"
    for server, position in positions.items():
        if laggard := await_standbys(context, server, position):
            raise BusyError(
                f"the source of {table.label(table.span(attempt.bound))} is kept:"
                f" {laggard} is behind",
                detail="The partition itself is in its new place, with all its rows.",
                hint="the same command, or the next `archiver run`, drops it",
            )
    if source.server is not PRIMARY:
        drop_archived(context, source)
    retired = retired_name(attempt.id)
    drop = sql("DROP TABLE IF EXISTS {}", retired)
    run_with_locks(context, f"dropping {retired}", [retired], drop)
    context.session(source.server).execute(Log.of_attempt(attempt.id, source).discard())
    primary.execute(store.ATTEMPTS.delete(id=attempt.id))
    return ""


def _note_positions(context: Context, attempt: Attempt) -> dict[ServerId, int]:
    """For each server, a place in its WAL just after the swap, the same on every try."""

    def position(server: ServerId, noted: int | None) -> int:
        now = wal_position(context, server)
        return min(noted or now, now)  # a pg_upgrade or a failover can set the WAL back

    primary = position(PRIMARY, attempt.primary_position)
    target = position(attempt.target.server, attempt.target_position)
    note = store.ATTEMPTS.update(
        {"id": attempt.id}, primary_position=primary, target_position=target
    )
    context.primary.execute(note)
    return {PRIMARY: primary, attempt.target.server: target}


def _prove(context: Context, table: Table, attempt: Attempt, just_proven: bool) -> None:
    """Raise unless the parent reads the target, and the source has nothing that it lacks."""
    source, sealed, span = attempt.source.place, attempt.source.sealed, table.span(attempt.bound)
    label, helper = table.label(span), context.session(source.server, Purpose.HELPER)
    partition = table.find(span)
    if not exists(helper, source.relation):
        return
    if partition:
        verify.require_reached(context, table, partition)
    if partition and not partition.drifted:
        verify.read_through_parent(context, table, partition)

    def source_is_final() -> bool:
        if not Log.of_attempt(attempt.id, source).is_empty(helper):
            return False
        if just_proven or not sealed:
            return True
        rows = aliased(source.relation, sealed.columns)
        return digest(helper, rows, sealed.columns) == sealed.digest

    def verify_target() -> None:
        if partition and partition.archived and not just_proven:
            verify.verify(context, partition.archived, label)

    if not in_parallel(verify_target, source_is_final, [helper])[1]:
        raise DamageError(
            f"the source of {label} has changes that its copy lacks",
            detail=f"It is kept as {source.relation} on {helper.label}.",
            hint="compare the two, carry the changes over, and drop the source yourself",
        )


def _write_protect(context: Context, source: Location) -> None:
    """Stop the link writing to a kept source. On the primary the swap has seen to that."""
    if source.server is not PRIMARY:
        role = ident(installation.link_role(source.relation.schema, source.server))
        revoke = "REVOKE INSERT, UPDATE, DELETE ON {table} FROM {role}"
        context.session(source.server).execute(sql(revoke, table=source.relation, role=role))
