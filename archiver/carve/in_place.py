"""Making a cut in one short transaction. The source stays the table that it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from archiver.carve.cut import Also, Cut
from archiver.carve.staging import staged_empties
from archiver.db import Context, Session
from archiver.db.locks import Mode, refuse_holders, with_locks
from archiver.db.sql import Name, Sql, idents, load, sql
from archiver.errors import ArchiverError
from archiver.schema import ddl, exchange
from archiver.tables.model import Partition
from archiver.tables.observe import observe


def apply(
    context: Context,
    cut: Cut,
    doing: str,
    also: Also = lambda session: None,
    *,
    prove: bool = False,
    patience: float | None = None,
) -> int:
    """Attach the new partitions. Returns how many rows they took over, under the lock.

    `prove` is for a large source with no row to move: it is scanned before it is locked.
    """
    table, source = cut.table, cut.source
    mode: Mode = "ACCESS EXCLUSIVE"
    if source is None:
        mode = "SHARE UPDATE EXCLUSIVE"
    elif source is table.default and cut.kept:
        # Readers of other periods go on. Writers wait, or one that had been routed to the default
        # would be refused there.
        mode = "SHARE ROW EXCLUSIVE"
    afterwards = replace(table, default=None) if source is table.default and not cut.kept else table
    with (
        staged_empties(context.primary, afterwards, cut.new) as staged,
        _proven(context, cut, wanted=prove),
    ):
        install = [statement for _, statements in staged for statement in statements]

        def work(session: Session) -> int:
            moves = not prove and cut.has_rows_to_move(session)
            if table.default:  # ATTACH locks it, which is not worth waiting for behind a long read
                refuse_holders(session, [table.default.name], older_than=1)
            if source is None or (cut.kept == "DEFAULT" and not moves):
                session.run(*install)
                moved = 0
            else:
                targets = [name for name, _ in staged] if moves else []
                moved = _with_source_detached(session, cut, source, targets, install)
            also(session)
            return moved

        others = [source.name] if source and source is not table.default else []
        locked = exchange.locked_with(table, *others)
        return with_locks(context, doing, locked, work, mode=mode, patience=patience)


@contextmanager
def _proven(context: Context, cut: Cut, *, wanted: bool) -> Iterator[None]:
    """The check that is added refuses rows, so it does not outlive a failure."""
    try:
        if wanted and cut.source:
            exchange.prove_bounds(context, cut.source.name, cut.staying)
        yield
    except BaseException:
        if wanted:
            context.reset()
            with suppress(ArchiverError):
                exchange.drop_leftover_checks(context, observe(context, cut.table.configured))
        raise


def _with_source_detached(
    session: Session, cut: Cut, source: Partition, targets: Sequence[Name], install: list[Sql]
) -> int:
    # Detached, it fires none of the parent's triggers and publishes no deletes.
    session.run(ddl.detach(cut.table.name, source.name))
    moved = 0
    for target, like in zip(targets, cut.new, strict=False):
        columns = idents(column.name for column in like.columns if not column.generated)
        parts = {"source": source.name, "inside": cut.inside(like), "columns": columns}
        moved += session.execute(load("carve/move_rows", to=target, **parts)).rowcount
    if cut.kept:
        again = ddl.attach(cut.table.name, source.name, cut.kept)
        session.run(*install, again, ddl.drop_bounds(source.name))
    elif session.has_rows(source.name):
        raise ArchiverError(f"{source.name} has rows that no range can take")
    else:
        session.run(sql("DROP TABLE {}", source.name), *install)
    return moved
