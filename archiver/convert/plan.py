"""What a conversion is to do, and what stands in its way."""

from dataclasses import dataclass

from archiver.catalog.definition import Definition, describe
from archiver.db import Context, Session
from archiver.db.sql import fingerprint, sql
from archiver.errors import ArchiverError, ConfigError
from archiver.journal.log import Log
from archiver.periods import Calendar
from archiver.schema import obstacles
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import ConfiguredTable
from archiver.tables.observe import occupied, partition_key

OBSTACLES = obstacles.ALWAYS | {Obstacle.ROW_TRANSITION_TRIGGER, Obstacle.PUBLISHES_PARENT}


@dataclass(frozen=True)
class Plan:
    found: ConfiguredTable
    source: Definition
    calendar: Calendar

    def fingerprint(self, session: Session, log: Log) -> str:
        """Changes when what has been copied so far can no longer be trusted."""
        name = self.source.name
        in_the_way = [error.message for error in obstacles.find(session, name, None, OBSTACLES)]
        state = (describe(session, name), log.state(session), in_the_way, self.calendar)
        return fingerprint(*state, length=16)


def examine(context: Context, found: ConfiguredTable, column: str) -> Plan:
    """The plan for partitioning a table on a column, or the refusal. A dry run stops here."""
    source, config = describe(context.primary, found.name), found.config
    if column not in source.names:
        raise ConfigError(
            f"{found.name} has no column {column}",
            hint="its columns are " + ", ".join(source.names),
        )
    key = partition_key(source, column, config)
    in_the_way = obstacles.find(context.primary, found.name, None, OBSTACLES)
    for index in source.indexes:
        if index.is_exclusion or (index.unique and column not in index.columns):
            in_the_way.append(
                ArchiverError(
                    f"{index.name} cannot be enforced partition by partition",
                    detail=f"A partitioned table can have only unique keys that include {column}.",
                    hint=f"drop it, or replace it with a key that includes {column}",
                )
            )
    if source.unlogged:
        in_the_way.append(ArchiverError("it is unlogged", hint="use ALTER TABLE ... SET LOGGED"))
    if source.column(column).generated:
        in_the_way.append(ArchiverError(f"{column} is generated", hint="choose a plain column"))
    obstacles.refuse(f"partition {found.name}", in_the_way)
    some = sql("(SELECT * FROM {} LIMIT 1000) AS some_rows", found.name)
    spans = [span for span, _ in occupied(context.primary, some, key)]
    if key.is_integer and spans and not any(key.is_plausible(span.end) for span in spans):
        raise ConfigError(
            f'{found.name}: with epoch = "{key.epoch}", {column} lies in no plausible year',
            hint="set epoch, or --epoch, to the unit that the column counts in",
        )
    return Plan(found, source, Calendar.infer(key, [], config.timezone, config.interval, "UTC"))
