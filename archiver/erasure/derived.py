"""Erasing from what is made of a table's rows, and outlives them: exported files and rollups."""

import time
from functools import partial

from archiver.changes.cutover import retry_when_disturbed
from archiver.db import PRIMARY, Context, Purpose
from archiver.db.locks import giving_way
from archiver.db.sql import Name, load, sql
from archiver.erasure import traces
from archiver.errors import ArchiverError, BusyError
from archiver.journal.installation import SCHEMA
from archiver.report import plural
from archiver.rollups.erasure import mend_after_erase
from archiver.tables.model import Table


def from_rollups(context: Context, table: Table, condition: str, *, has_lost_rows: bool) -> None:
    """Compute again what the deleted rows went into, and leave no old bucket in a file."""
    mended = mend_after_erase(context, table, condition)
    if mended.deleted:
        buckets = plural(mended.deleted, "bucket")
        context.report.result(f"deleted {buckets} of purged periods from the rollups")
    for sentence in mended.unreached:
        context.report.warning(f"not reached: {sentence}")
    if mended.tables and (has_lost_rows or mended.deleted):
        _await_old_snapshots(context)
        for name in mended.tables:
            retry_when_disturbed(context, partial(_rewrite, context, name), tries=10)
        context.report.result(f"rewrote the rollups of {table.name}")


def _await_old_snapshots(context: Context) -> None:
    """VACUUM FULL keeps the dead rows that they can see."""
    session, give_up = context.primary, time.monotonic() + context.lock_patience
    xid = session.value("SELECT pg_current_xact_id()::xid::text")
    while older := session.value(load("erasure/older_than", xid=xid)):
        if time.monotonic() > give_up:
            raise BusyError(
                f"the rollups keep their old buckets while {older} may still read them",
                hint="run the same command again when it has ended, or raise lock_patience",
            )
        context.pause(0.1)


def _rewrite(context: Context, name: Name) -> None:
    """In place, since views and the journal hang on it. A query that comes meanwhile ends this."""
    session = context.session(PRIMARY, Purpose.READER)
    with giving_way(context, session):
        session.execute(sql("VACUUM FULL {}", name))
        traces.renew_statistics(session, SCHEMA, name)


def from_exports(context: Context, table: Table, condition: str, *, dry_run: bool) -> None:
    """Rewrite the files under export_to. Raises, after doing all it can, if rows may be left."""
    if table.config.export_to is None:
        return
    from archiver.export.erase import erase_exported  # which needs the extra `parquet`

    erased = erase_exported(context, table, condition, dry_run=dry_run)
    for period, count in erased.rows.items():
        context.report.result(
            f"{'would delete' if dry_run else 'deleted'} {plural(count, 'row')} from the export"
            f" of {table.name} {period}"
        )
    if erased.errors:
        # The server's words may quote the condition, and only a message is recorded.
        raise ArchiverError(
            f"files under {table.config.export_to} may still have such rows",
            detail="\n".join(error.message for error in erased.errors),
            hint=erased.errors[0].hint,
        )
    context.report.result(f"not reached: {erased.out_of_reach}")
