"""What a conversion is to do, and what stands in its way."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from archiver.catalog.definition import Definition, Index, describe
from archiver.convert import triggers, views
from archiver.convert.views import View
from archiver.db import Context, Session
from archiver.db.sql import Name, fingerprint, ident, sql
from archiver.errors import ArchiverError, ConfigError
from archiver.journal.log import Log
from archiver.periods import Calendar
from archiver.schema import foreign_keys, key_limits, obstacles, statements
from archiver.schema.foreign_keys import ForeignKey
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import ConfiguredTable
from archiver.tables.observe import occupied, partition_key

OBSTACLES = obstacles.ALWAYS | {Obstacle.ROW_TRANSITION_TRIGGER, Obstacle.PUBLISHES_PARENT}
OBSTACLES |= {Obstacle.UNUSUAL_FOREIGN_KEY}
OBSTACLES -= {Obstacle.VIEW, Obstacle.OUTGOING_KEY}


@dataclass(frozen=True)
class Plan:
    found: ConfiguredTable
    source: Definition
    calendar: Calendar
    views: tuple[View, ...]
    foreign_keys: tuple[ForeignKey, ...]
    moved: tuple[Index, ...]  # the indexes that only the partitions are to have

    @property
    def parent_indexes(self) -> list[Index]:
        return [index for index in self.source.indexes if index not in self.moved]

    def fingerprint(self, session: Session, log: Log) -> str:
        """Changes when what has been copied so far can no longer be trusted."""
        name = self.source.name
        in_the_way = [error.message for error in obstacles.find(session, name, None, OBSTACLES)]
        state = (describe(session, name), log.state(session), in_the_way, self.calendar)
        around = (views.read(session, name), foreign_keys.read(session, name), self.moved)
        return fingerprint(*state, *around, length=16)

    def has_null_time(self, session: Session, table: Name) -> bool:
        """Whether the source, or a part of its copy, has a row that only a default can take."""
        column = self.calendar.key.column
        timeless = sql("{} WHERE {} IS NULL", table, ident(column))
        return not self.source.column(column).not_null and session.has_rows(timeless)

    def null_times(self, *, with_default: bool) -> str:
        """What the operator must know about NULL times; empty if the column allows none."""
        name, column = self.source.name, self.calendar.key.column
        if with_default:
            return (
                f"{name} keeps a default partition, because {column} is NULL in some rows. Beside"
                " it, a query for the latest rows reads every archived partition. Give those rows"
                f" a time, then run `archiver partition {name} --replace-default`"
            )
        return refusal_of_nulls(self.source, column)


def refusal_of_nulls(table: Definition, column: str) -> str:
    """The notice for a table without a default partition; empty if the column is NOT NULL."""
    notice = f"{table.name} will refuse a row whose {column} is NULL, as no range can hold it"
    return "" if table.column(column).not_null else notice


def refusals(
    session: Session,
    source: Definition,
    column: str,
    moved: Sequence[Index],
    ignoring: Collection[Obstacle] = (),
) -> Iterator[ArchiverError]:
    """What in the table itself, or in its statements, keeps it from being partitioned."""
    yield from obstacles.find(session, source.name, None, OBSTACLES.difference(ignoring))
    yield from statements.changing_by_ctid(session, source.name)
    yield from key_limits.against_partitioning(session, source, column, moved)
    yield from key_limits.against_moving(session, source, moved)
    yield from triggers.refusals(session, source, column)
    if source.unlogged:
        yield ArchiverError("it is unlogged", hint="use ALTER TABLE ... SET LOGGED")
    if source.column(column).generated:
        yield ArchiverError(f"{column} is generated", hint="choose a plain column")


def examine(context: Context, found: ConfiguredTable, column: str, move_keys: bool = False) -> Plan:
    """The plan for partitioning a table on a column, or the refusal. A dry run stops here."""
    source, config = describe(context.primary, found.name), found.config
    if column not in source.names:
        raise ConfigError(
            f"{found.name} has no column {column}",
            hint="its columns are " + ", ".join(source.names),
        )
    key = partition_key(source, column, config)
    moved = key_limits.to_move(source.indexes, column, config) if move_keys else []
    in_the_way = list(refusals(context.primary, source, column, moved))
    on_it = views.read(context.primary, found.name)
    from_it = foreign_keys.read(context.primary, found.name)
    in_the_way += views.refusals(on_it)
    # Their validity is established afresh, and not carried.
    in_the_way += foreign_keys.refusals(context.primary, [replace(k, valid=False) for k in from_it])
    obstacles.refuse(f"partition {found.name}", in_the_way)
    some = sql("(SELECT * FROM {} LIMIT 1000) AS some_rows", found.name)
    spans = [span for span, _ in occupied(context.primary, some, key)]
    if key.is_epoch and spans and not any(key.is_plausible(span.end) for span in spans):
        raise ConfigError(
            f'{found.name}: with epoch = "{key.epoch}", {column} lies in no plausible year',
            hint="set epoch, or --epoch, to the unit that the column counts in",
        )
    calendar = Calendar.infer(key, [], config.timezone, config.interval, "UTC")
    return Plan(found, source, calendar, on_it, from_it, tuple(moved))
