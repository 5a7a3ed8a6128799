"""Building the partitioned table: its partitions, its rows, its indexes and its proof."""

from dataclasses import replace

from archiver.catalog.definition import describe
from archiver.catalog.digest import Digest, digest
from archiver.convert.plan import Plan
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.pipe import Throttle
from archiver.db.sql import Name, Sql, sql
from archiver.errors import DamageError
from archiver.journal import store
from archiver.journal.log import Log
from archiver.journal.records import Conversion
from archiver.periods import BEGINNING, END, Span
from archiver.schema import catch_alls, ddl
from archiver.schema.exchange import staged_name
from archiver.schema.naming import own_pattern, partition_name
from archiver.schema.partitions import child_of
from archiver.tables.model import CATCH_ALL_MARK, Bounds, gaps
from archiver.tables.observe import bounds_of_children, occupied

BLOCK_BYTES = 8192
RANGE_BLOCKS = 8192


def create_parent(context: Context, session: Session, plan: Plan, parent: Name) -> None:
    """Make the new table, with present and future partitions and, for now, a default."""
    source, calendar = plan.source, plan.calendar
    session.run(
        *ddl.create_table(parent, source, partition_by=calendar.key.column),
        *ddl.add_checks(parent, [check for check in source.checks if check.valid]),
    )
    now = calendar.now(context.now)
    ahead = Span(
        calendar.period_at(now).start, calendar.period_at(now, plan.found.config.premake).end
    )
    for span in calendar.uncovered(ahead, []):
        _add_partition(session, plan, parent, span)
    _add_partition(session, plan, parent, None)


def _add_partition(
    session: Session, plan: Plan, parent: Name, span: Span | None, *, catch_all: bool = False
) -> None:
    source, key = plan.source, plan.calendar.key
    if span is None:
        name = Name(source.name.schema, ddl.free_name(session, source.name, "_default"))
        bound = "DEFAULT"
    else:
        bound = Bounds.of(span, key).clause()
        name = (
            catch_alls.name_for(session, source.name, span)
            if catch_all
            else partition_name(
                session, own_pattern(source.name, plan.calendar), plan.calendar, span
            )
        )
    like = replace(child_of(source, name, bound), comment=CATCH_ALL_MARK if catch_all else None)
    session.run(
        *ddl.create_table(name, like),
        *ddl.add_checks(name, [check for check in like.checks if check.valid]),
        *ddl.copy_attributes(name, like),
        ddl.attach(parent, name, bound),
    )


def default_of(session: Session, parent: Name) -> Name | None:
    bounds = bounds_of_children(session, parent)
    return next((name for name in bounds if bounds[name] == "DEFAULT"), None)


def _spans(session: Session, plan: Plan, parent: Name) -> list[Span]:
    bounds = [bound for bound in bounds_of_children(session, parent).values() if bound != "DEFAULT"]
    return [Bounds.parse(bound).span(plan.calendar.key) for bound in bounds]


def make_catch_alls(session: Session, plan: Plan, parent: Name) -> None:
    """Once the periods are known, put ranges in the default's place, unless it has a NULL time."""
    default, calendar = default_of(session, parent), plan.calendar
    if default is None or plan.has_null_time(session, default):
        return
    holes = gaps(Span(BEGINNING, END), _spans(session, plan, parent))
    if holes[-1].end == END:
        future, rows = holes.pop(), occupied(session, sql("{}", default), calendar.key)
        first = min((at.start for at, _ in rows if at.start >= future.start), default=None)
        holes += catch_alls.clear_of_rows(calendar, future, first)
    with session.transaction():
        session.execute(ddl.detach(parent, default))
        for hole in holes:
            _add_partition(session, plan, parent, hole, catch_all=True)
        move = ddl.copy_rows(parent, default, plan.source.columns)
        session.run(move, sql("DROP TABLE {}", default))


def copy_rows(context: Context, plan: Plan, conversion: Conversion) -> None:
    """Copy a range of pages in each transaction, so that the work can be resumed."""
    session, rate = context.session(PRIMARY, Purpose.WRITER), plan.found.config.rate_limit
    step = max(1, min(RANGE_BLOCKS, rate // BLOCK_BYTES // 2)) if rate else RANGE_BLOCKS
    throttle = Throttle(rate, context.pause)
    left = (conversion.blocks - conversion.next_block) * BLOCK_BYTES
    with context.report.progress(f"{plan.source.name}: copying", left) as advance:
        for first in range(conversion.next_block, conversion.blocks, step):
            after = min(first + step, conversion.blocks)
            with giving_way(context, session), session.transaction(one_snapshot=True):
                _copy_range(session, plan, conversion.id, first, after)
            advance((after - first) * BLOCK_BYTES)
            throttle.spend((after - first) * BLOCK_BYTES)


def _copy_range(session: Session, plan: Plan, conversion: str, first: int, after: int) -> None:
    source, calendar, parent = plan.source, plan.calendar, staged_name(conversion)
    start, end = f"({first},0)", f"({after},0)"
    rows = sql("{} WHERE ctid >= {} AND ctid < {}", source.name, start, end)
    existing = _spans(session, plan, parent)
    horizon = max(span.end for span in existing)
    spans = [span for span, _ in occupied(session, rows, calendar.key)]
    for period in calendar.periods_of(spans, horizon):
        for span in calendar.uncovered(period, existing):
            _add_partition(session, plan, parent, span)
    session.run(
        ddl.copy_rows(parent, rows, source.columns),
        # What this snapshot has seen of these pages is copied, and must not be replayed too.
        sql("{} AND place >= {} AND place < {}", Log.of_attempt(conversion).discard(), start, end),
        store.CONVERSIONS.update({"id": conversion}, next_block=after),
        expect(conversion, digest(session, rows, source.columns)),
    )


def expect(conversion: str, more: Digest) -> Sql:
    """The statement that adds to the digest that the new table must have."""
    return sql(
        "UPDATE archiver.conversions SET rows = rows + {}, checksum = checksum + {} WHERE id = {}",
        more.rows,
        more.checksum,
        conversion,
    )


def build_indexes(session: Session, plan: Plan, parent: Name) -> None:
    """Index one partition at a time; the parent's indexes then adopt theirs."""
    indexes = plan.source.indexes
    for partition in bounds_of_children(session, parent):
        present = describe(session, partition).indexes
        if len(present) < len(indexes):
            wanted = [index.unnamed() for index in indexes]
            with session.transaction():
                for name, index in zip(
                    ddl.index_names(session, partition, wanted), wanted, strict=True
                ):
                    session.run(*ddl.create_index(partition, index, name))
    if not describe(session, parent).indexes:
        with session.transaction():
            for n, index in enumerate(plan.parent_indexes):
                plain = replace(index, cluster_on=False)
                session.run(
                    *ddl.create_index(parent, plain, f"{parent.name}_{n}", partitioned=True)
                )


def prove(session: Session, plan: Plan, conversion: str) -> Digest:
    """Raise unless the new table has the expected digest. No one else writes to it yet."""
    found = Digest()
    for partition in bounds_of_children(session, staged_name(conversion)):
        found += digest(session, sql("{}", partition), plan.source.columns)
        session.execute(sql("ANALYZE {}", partition))
    [state] = store.CONVERSIONS.read(session, id=conversion)
    expected = Digest(state.rows, state.checksum)
    if found != expected:
        raise DamageError(
            f"the partitioned copy of {plan.source.name} has {found.difference(expected)}",
            detail="The table itself is untouched.",
            hint="remove the copy with `archiver partition --abort`, and start again",
        )
    return found
