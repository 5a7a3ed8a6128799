"""The conversion, step by step. It shares capture, replay and the cutover with the engine."""

import time

from psycopg import errors

from archiver.changes import capture
from archiver.changes.cutover import cut_over
from archiver.changes.partitioned import replay_into
from archiver.convert import fill, handover, leftovers, views
from archiver.convert.plan import Plan, examine
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.sql import Name, sql
from archiver.errors import ArchiverError, DisturbedError
from archiver.journal import store
from archiver.journal.log import Log
from archiver.journal.records import Conversion
from archiver.report import plural
from archiver.schema import ddl, foreign_keys
from archiver.schema.exchange import staged_name
from archiver.tables.model import ConfiguredTable
from archiver.tables.observe import bounds_of_children


def convert(context: Context, plan: Plan) -> str:
    """Partition a table, resuming an earlier try if it is still good. Returns the report."""
    started = time.monotonic()
    conversion = _resume(context, plan) or _begin(context, plan)
    try:
        return _carry_out(context, plan, conversion, started)
    except ArchiverError as error:
        if not _lacks_default(context, plan, conversion, error):
            raise
    discard(context, conversion)
    raise DisturbedError(
        f"a row without a time has arrived in {plan.source.name}", hint="run this again"
    )


def _lacks_default(
    context: Context, plan: Plan, conversion: Conversion, error: BaseException | None
) -> bool:
    """Whether the replay has failed on the first NULL time, after the default was given up."""
    while error and not isinstance(error, errors.CheckViolation):
        error = error.__cause__
    nullable = not plan.source.column(plan.calendar.key.column).not_null
    if not (error and nullable):
        return False
    return fill.default_of(context.primary, staged_name(conversion.id)) is None


def _carry_out(context: Context, plan: Plan, conversion: Conversion, started: float) -> str:
    name = plan.source.name
    parent, log = staged_name(conversion.id), Log.of_attempt(conversion.id)
    writer = context.session(PRIMARY, Purpose.WRITER)

    def require_undisturbed(session: Session) -> None:
        if plan.fingerprint(session, log) != conversion.fingerprint:
            raise DisturbedError(
                f"{name} was altered or truncated during the conversion", hint="run this again"
            )

    try:
        fill.copy_rows(context, plan, conversion)
        replay = replay_into(
            writer,
            log,
            plan.source,
            parent,
            plan.calendar.key,
            record=lambda applied: writer.run(fill.expect(conversion.id, applied)),
        )
        # Until the first replay, a row that moved between two ranges can be there twice.
        replay.batch()
        fill.make_catch_alls(writer, plan, parent)
        context.report.step(f"{name}: building indexes")
        fill.build_indexes(writer, plan, parent)
        replay.batch()
        context.report.step(f"{name}: proving")
        fill.prove(writer, plan, conversion.id)
    except DatabaseError:
        context.reset()
        require_undisturbed(context.primary)  # the likelier cause
        raise

    kept = Name(name.schema, ddl.free_name(writer, name, leftovers.SUFFIX))
    statements = list(handover.statements(writer, plan, conversion.id, kept))
    children = list(bounds_of_children(writer, parent))
    notice = plan.null_times(with_default=fill.default_of(writer, parent) is not None)

    def hand_over(session: Session) -> int:
        [state] = store.CONVERSIONS.read(session, id=conversion.id)
        session.run(*statements, leftovers.record(name, kept))
        return state.rows

    rows = cut_over(
        context,
        str(name),
        [name, *foreign_keys.referenced(plan.foreign_keys)],
        replay,
        started=started,
        require_undisturbed=require_undisturbed,
        lock_first=views.lock(plan.views),
        hand_over=hand_over,
    )
    if notice:
        context.report.warning(notice)
    return (
        f"partitioned {name}: {plural(rows, 'row')} proven identical in"
        f" {plural(len(children), 'partition')}, in {time.monotonic() - started:.1f} s;"
        f" the old table is kept as {kept} until you drop it"
    )


def unfinished(context: Context, found: ConfiguredTable) -> Conversion | None:
    return next(iter(store.CONVERSIONS.read(context.primary, source=found.name)), None)


def _resume(context: Context, plan: Plan) -> Conversion | None:
    conversion = unfinished(context, plan.found)
    if conversion and conversion.fingerprint != plan.fingerprint(
        context.primary, Log.of_attempt(conversion.id)
    ):
        discard(context, conversion)
        return None
    if conversion:
        context.report.step(
            f"{plan.source.name}: resuming at page {conversion.next_block:,} of"
            f" {conversion.blocks:,}"
        )
    return conversion


def _begin(context: Context, plan: Plan) -> Conversion:
    """The journal comes first, so that whatever follows can be found and removed."""
    session, name, conversion = context.primary, plan.source.name, store.new_id()
    with session.transaction():
        session.execute(
            store.CONVERSIONS.insert(id=conversion, source=name, fingerprint="", blocks=0)
        )
        fill.create_parent(context, session, plan, staged_name(conversion))
    capture.start(context, Log.of_attempt(conversion), PRIMARY, name)
    fingerprint = plan.fingerprint(session, Log.of_attempt(conversion))
    if examine(context, plan.found, plan.calendar.key.column, bool(plan.moved)) != plan:
        raise DisturbedError(f"{name} was altered as the conversion began", hint="run this again")
    # Rows on later pages can only be new ones, and those are logged.
    size = session.value(sql("SELECT pg_relation_size({})", name.quoted))
    blocks = size // session.value("SELECT current_setting('block_size')::integer")
    session.execute(
        store.CONVERSIONS.update({"id": conversion}, fingerprint=fingerprint, blocks=blocks)
    )
    return Conversion(conversion, fingerprint, blocks, 0, 0, 0)


def discard(context: Context, conversion: Conversion) -> None:
    """Remove all that an unfinished conversion has made."""
    context.primary.execute(store.CONVERSIONS.update({"id": conversion.id}, fingerprint=""))
    capture.stop(context, Log.of_attempt(conversion.id), PRIMARY)
    drop = sql("DROP TABLE IF EXISTS {}", staged_name(conversion.id))
    context.primary.run(drop, store.CONVERSIONS.delete(id=conversion.id))
