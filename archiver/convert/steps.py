"""The conversion, step by step. It shares capture, replay and the cutover with the engine."""

import time

from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.archive.projection import Projection
from archiver.changes import capture
from archiver.changes.cutover import cut_over
from archiver.changes.replay import Replay
from archiver.convert import fill, handover
from archiver.convert.plan import Plan, examine
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.sql import Name, sql
from archiver.errors import DisturbedError
from archiver.journal import store
from archiver.journal.log import Log
from archiver.journal.records import Conversion
from archiver.report import plural
from archiver.schema import ddl
from archiver.schema.exchange import staged_name
from archiver.tables.model import Bounds, ConfiguredTable


def convert(context: Context, plan: Plan) -> str:
    """Partition a table, resuming an earlier try if it is still good. Returns the report."""
    started, name = time.monotonic(), plan.source.name
    conversion = _resume(context, plan) or _begin(context, plan)
    parent, log = staged_name(conversion.id), Log.of_attempt(conversion.id)
    writer = context.session(PRIMARY, Purpose.WRITER)

    def require_undisturbed(session: Session) -> None:
        if plan.fingerprint(session, log) != conversion.fingerprint:
            raise DisturbedError(
                f"{name} was altered or truncated during the conversion", hint="run this again"
            )

    try:
        fill.copy_rows(context, plan, conversion)
        replay = _replay(writer, plan, conversion.id)
        # Until the first replay, a row that moved between two ranges can be there twice.
        replay.batch()
        context.report.step(f"{name}: building indexes")
        fill.build_indexes(writer, plan, parent)
        replay.batch()
        context.report.step(f"{name}: proving")
        fill.prove(writer, plan, conversion.id)
    except DatabaseError:
        context.reset()
        require_undisturbed(context.primary)  # the likelier cause
        raise

    kept = Name(name.schema, ddl.free_name(writer, name, "_unpartitioned"))
    statements = list(handover.statements(writer, plan, conversion.id, kept))
    children = list(fill.partitions(writer, parent))

    def hand_over(session: Session) -> int:
        [state] = store.CONVERSIONS.read(session, id=conversion.id)
        session.run(*statements)
        return state.rows

    rows = cut_over(
        context,
        str(name),
        [name],
        replay,
        started=started,
        require_undisturbed=require_undisturbed,
        hand_over=hand_over,
    )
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
    if examine(context, plan.found, plan.calendar.key.column) != plan:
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


def _replay(session: Session, plan: Plan, conversion: str) -> Replay:
    source, key = plan.source, plan.calendar.key
    btrees = [index for index in source.indexes if index.method == "btree" and index.plain]
    best = max(btrees, key=lambda index: (index.unique, len(index.columns)), default=None)
    lookup = (*(c for c in (best.columns if best else ()) if c != key.column), key.column)
    layout = Local(TableSpec(staged_name(conversion), source, key, Bounds(None, None), lookup))
    return Replay(
        Log.of_attempt(conversion),
        session,
        Projection(source, source.columns, {}),
        session,
        layout,
        record=lambda applied: session.run(fill.expect(conversion, applied)),
    )
