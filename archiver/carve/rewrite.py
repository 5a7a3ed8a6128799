"""Making a cut that moves any number of rows, by copy, capture, replay and cutover.

The new partitions, and a new table for what the source keeps, are filled under a staged parent.
The cutover moves them to the real one and retires the source, which is dropped after a last proof.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.local import Local
from archiver.carve.cut import Also, Cut
from archiver.catalog.definition import Definition, describe
from archiver.catalog.digest import Digest, digest
from archiver.changes import capture
from archiver.changes.cutover import cut_over
from archiver.changes.partitioned import replay_into
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.locks import giving_way, require_lockable
from archiver.db.pipe import Throttle, pipe
from archiver.db.sql import Name, Sql, ident, idents, sql
from archiver.errors import ArchiverError, DamageError, DisturbedError
from archiver.journal import store
from archiver.journal.log import Log
from archiver.journal.records import Attempt, FinalContents, Location, RetiredSource
from archiver.relocate import attempts
from archiver.relocate.job import creation_lock
from archiver.schema import ddl, exchange, kept_keys, obstacles
from archiver.schema.exchange import retired_name, staged_name
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Bounds, Partition, Table, outside


@dataclass(frozen=True)
class _Piece:
    """A table that is being built, and the condition for its rows."""

    layout: Local
    rows: Sql

    @property
    def like(self) -> Definition:
        return self.layout.spec.like


def in_the_way(session: Session, table: Table, source: Partition) -> list[ArchiverError]:
    """Why the source cannot be replaced by a copy."""
    kinds = obstacles.ALWAYS | {Obstacle.OWN_SEQUENCE}
    if kept_keys.are_all_kept(session, table.name, source.name):  # the new tables are given those
        kinds -= {Obstacle.OUTGOING_KEY}
    found = obstacles.find(session, source.name, table.name, kinds)
    return [*obstacles.of_state(table, source), *found]


def apply(context: Context, cut: Cut, source: Partition, doing: str, also: Also) -> int:
    """Attach the new partitions. Returns how many rows they were loaded with."""
    table, started = cut.table, time.monotonic()
    locked = list(dict.fromkeys(exchange.locked_with(table, source.name)))
    require_lockable(context, doing, locked)
    outgoing, id_ = describe(context.primary, source.name), store.new_id()
    log, parent = Log.of_attempt(id_), staged_name(id_)
    attempt = Attempt(
        id_,
        (cut.new[0].bound or "") if cut.new else Bounds.of(source.span, table.key).clause(),
        RetiredSource(Location(PRIMARY, source.name)),
        Location(PRIMARY, parent),
        "building",
        context.now,
    )
    pieces = list(_pieces(cut, outgoing, parent))

    def require_undisturbed(session: Session) -> None:
        if (
            describe(session, source.name) != outgoing
            or describe(session, table.name) != table.parent
            or log.state(session) != trigger
            or in_the_way(session, table, source)
        ):
            raise DisturbedError(
                f"{source.name} was altered or truncated while it was being copied",
                hint="run the same command again",
            )

    def hand_over(session: Session) -> None:
        final = FinalContents(outgoing.columns, loaded + replay.applied)
        session.run(*statements)
        also(session)
        retired = RetiredSource(Location(PRIMARY, retired_name(id_)), final)
        attempts.mark_swapped(session, id_, retired, str(source.name))

    with attempts.undone_on_failure(context, table, attempt):
        trigger = capture.start(context, log, PRIMARY, source.name)
        try:
            loaded = _copy(context, table, outgoing, pieces, id_)
            counts = _prove_and_index(context, cut, outgoing, pieces, loaded)
        except DatabaseError:
            context.reset()
            require_undisturbed(context.primary)  # the likelier cause
            raise
        writer = context.session(PRIMARY, Purpose.WRITER)
        replay = replay_into(writer, log, outgoing, parent, table.key)
        statements = list(_exchange(writer, table, outgoing, pieces, id_))
        cut_over(
            context,
            str(source.name),
            locked,
            replay,
            started=started,
            require_undisturbed=require_undisturbed,
            hand_over=hand_over,
        )
    attempts.finish(context, table, id_, just_proven=not replay.changes)
    return sum(counts[: len(cut.new)])


def _pieces(cut: Cut, outgoing: Definition, parent: Name) -> Iterator[_Piece]:
    wanted = [(like, cut.inside(like)) for like in cut.new]
    if cut.kept:
        wanted.append((replace(outgoing, bound=cut.kept), cut.staying))
    for n, (like, rows) in enumerate(wanted):
        bounds = Bounds(None, None) if like.bound == "DEFAULT" else Bounds.parse(like.bound or "")
        key = cut.table.key
        yield _Piece(
            Local(TableSpec(parent.plus(f"_p{n}"), like, key, bounds, (key.column,))), rows
        )


def _copy(
    context: Context, table: Table, source: Definition, pieces: Sequence[_Piece], attempt: str
) -> Digest:
    """Load the pieces from one snapshot, frozen so that older ones see them. Returns its digest."""
    reader = context.session(PRIMARY, Purpose.READER)
    writer = context.session(PRIMARY, Purpose.WRITER)
    parent, throttle = staged_name(attempt), Throttle(table.config.rate_limit, context.pause)
    context.report.step(f"{source.name}: copying its rows to their partitions")
    with giving_way(context, reader), reader.transaction(one_snapshot=True), writer.transaction():
        writer.execute(creation_lock(attempt))
        writer.run(*ddl.create_table(parent, table.parent, partition_by=table.key.column))
        for piece in pieces:
            layout, bound = piece.layout, piece.like.bound or ""
            layout.create(writer)
            if bound == "DEFAULT":
                writer.execute(ddl.drop_bounds(layout.relation))
            columns = idents(layout.writable)
            query = sql("SELECT {} FROM {} WHERE {}", columns, source.name, piece.rows)
            into = sql("{} ({})", layout.relation, columns)
            pipe(reader, query, writer, into, freeze=True, on_block=throttle.spend)
            writer.execute(ddl.attach(parent, layout.relation, bound))
        reader.execute(Log.of_attempt(attempt).discard())  # what the snapshot has already
        return digest(reader, sql("{}", source.name), source.columns)


def _prove_and_index(
    context: Context, cut: Cut, source: Definition, pieces: Sequence[_Piece], expected: Digest
) -> list[int]:
    """Raise unless the pieces together are the snapshot. Returns the rows in each."""
    writer = context.session(PRIMARY, Purpose.WRITER)
    digests = [digest(writer, sql("{}", p.layout.relation), source.columns) for p in pieces]
    if (found := sum(digests, Digest())) != expected:
        raise DamageError(
            f"the copy of {source.name} is not identical: it has {found.difference(expected)}",
            detail="The source is untouched.",
            hint="run the same command again",
        )
    for piece, contents in zip(pieces, digests, strict=True):
        relation = piece.layout.relation
        piece.layout.index(writer)
        piece.layout.open_for_writes(writer)
        if contents.rows:
            writer.execute(sql("ANALYZE {}", relation))
        if piece.like.bound == "DEFAULT" and not exchange.is_small(writer, relation):
            table = cut.table
            bounds = [p.bound for p in (*table.partitions, *table.catch_alls)]
            bounds += [like.bound or "" for like in cut.new]
            condition = outside(map(Bounds.parse, bounds), table.key)
            check = "ADD CONSTRAINT {} CHECK ({})"
            writer.execute(ddl.alter(relation, check, ident(ddl.BOUNDS), condition))
    return [contents.rows for contents in digests]


def _exchange(
    session: Session, table: Table, outgoing: Definition, pieces: Sequence[_Piece], attempt: str
) -> Iterator[Sql]:
    parent, retired = staged_name(attempt), retired_name(attempt)
    yield ddl.detach(table.name, outgoing.name)
    yield from exchange.retire(outgoing, retired, attempt)
    yield exchange.write_protect(retired)
    if outgoing.bound == "DEFAULT":
        table = replace(table, default=None)
    for piece in pieces:
        staged, indexes = piece.layout.relation, piece.layout.indexes
        yield ddl.detach(parent, staged)
        yield from exchange.install(session, table, staged, piece.like, indexes, outgoing.indexes)
    yield sql("DROP TABLE {}", parent)
