"""Where a table's old partitions can go, by the rules that `partition` and `move` apply."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from archiver.catalog.definition import Index
from archiver.catalog.types import UserType
from archiver.convert import plan, triggers, views
from archiver.db import PRIMARY, Session
from archiver.db.sql import Name
from archiver.errors import ArchiverError
from archiver.inspection.usage import Usage
from archiver.relocate import prospect
from archiver.schema import foreign_keys, kept_keys, key_limits, obstacles, statements
from archiver.schema.obstacles import Obstacle
from archiver.schema.surrogates import is_surrogate
from archiver.tables.model import Partition, Table

MAX_PARTITIONS = 100  # the oldest, which go first

# These are about the login that looks. `init`, or a statement that we print, removes them.
_OF_OUR_ROLE = {Obstacle.NOT_OWNER, Obstacle.OWNER_CANNOT_CREATE, Obstacle.HIDDEN_ROWS}


@dataclass(frozen=True)
class Route:
    name: Literal["archive", "tablespace", "none"]
    obstacles: Sequence[ArchiverError] = ()  # to the archive or, for "none", to both
    moves_keys: bool = False


def decide(session: Session, table: Table, usage: Usage) -> Route:
    """The archive if nothing stands in its way, else the tablespace if nothing does in its."""
    if table.configured.kind == "p" and table.configured.key_number is None:
        error = ArchiverError(
            "it is partitioned, but not by range on its time alone",
            hint=f"copy it into a table that is partitioned by range on {table.key.column}",
        )
        return Route("none", [error])
    indexes = table.parent.indexes
    timeless = [index for index in indexes if key_limits.lacks_time(index, table.key.column)]
    if found := _distinct(_against_both(session, table, timeless)):
        return Route("none", found)
    if found := _distinct(_against_archive(session, table, usage)):
        return Route("tablespace", found, moves_keys=bool(timeless))
    has_key = any(index.enforces for index in indexes)
    return Route("archive", moves_keys=has_key or bool(foreign_keys.read(session, table.name)))


def allows_columnar(session: Session, table: Table) -> bool:
    """Whether no trigger rules that layout out."""
    return not obstacles.find(session, table.name, None, {Obstacle.CHANGE_TRIGGER})


def _against_both(
    session: Session, table: Table, moved: Sequence[Index]
) -> Iterator[ArchiverError]:
    if table.configured.kind == "r":
        column = table.key.column
        yield from plan.refusals(session, table.parent, column, moved, _OF_OUR_ROLE)
    for partition in _first_to_go(table):
        yield from obstacles.of_state(table, partition)
        yield from prospect.obstacles_left(session, table, partition, PRIMARY, _OF_OUR_ROLE)


def _against_archive(session: Session, table: Table, usage: Usage) -> Iterator[ArchiverError]:
    indexes = table.parent.indexes
    if any(index.enforces for index in indexes):
        moved = [index for index in indexes if key_limits.is_pinning(index)]
        yield from key_limits.against_moving(session, table.parent, moved)
        yield from _signs_of_a_needed_key(session, table, usage)
    yield from statements.sampling(session, table.name)
    # `types.used_by` also looks inside domains and composites, but needs what `init` installs.
    bases = (column.base.removeprefix("_") for column in table.parent.columns)
    local = [Name("pg_catalog", base) for base in bases if base.startswith(("reg", "aclitem"))]
    yield from obstacles.of_types(UserType(name, "other", (), None) for name in local)
    for partition in _first_to_go(table):
        yield from prospect.obstacles_left(session, table, partition, "any", _OF_OUR_ROLE)
        yield from kept_keys.refusals(session, partition.name, of_our_role=False)


def _signs_of_a_needed_key(session: Session, table: Table, usage: Usage) -> Iterator[ArchiverError]:
    """Moving a key that upserts name breaks every write, so doubt is reason enough not to."""
    keys = [index for index in table.parent.indexes if index.enforces]
    natural = next((key for key in keys if not is_surrogate(session, table.parent, key)), None)
    if natural and usage.partition_maker not in (None, "pg_partman"):
        yield ArchiverError(
            f"{usage.partition_maker} makes its partitions, and relies on the parent to give each"
            f" the key {natural.name}",
            detail="An archive takes that key off the parent.",
            hint="if the application needs neither that nor ON CONFLICT (columns), the table can"
            " be archived after `archiver partition --move-keys`",
        )
    elif natural and usage.is_updated and not usage.writes_are_seen:
        yield ArchiverError(
            f"its rows are updated, perhaps by an ON CONFLICT that names {natural.name}",
            detail="An archive takes that key off the parent, and such a statement would fail.",
            hint="let pg_stat_statements record the application's writes, and inspect again",
        )


def _first_to_go(table: Table) -> list[Partition]:
    local = [partition for partition in table.partitions if partition.is_local]
    return local[:MAX_PARTITIONS] or list(table.fallbacks)


def _distinct(errors: Iterable[ArchiverError]) -> list[ArchiverError]:
    return list({error.message: error for error in errors}.values())


def changes(session: Session, table: Table, route: Route, has_null_times: bool) -> Iterator[str]:
    """What would be different on a route, a sentence for each."""
    name, parent, time = table.name, table.parent, table.key.column
    if table.configured.kind == "r":
        yield (
            f"it is copied, online, into a partition for each {table.calendar.interval}, which"
            " takes room for a second copy until you drop the old table"
        )
        if on_it := views.read(session, name):
            yield f"views are pointed at the new table: {', '.join(str(v.name) for v in on_it)}"
        yield from triggers.notices(session, parent)
        if has_null_times:
            yield f"it gets a default partition, because {time} is NULL in some rows"
        elif notice := plan.refusal_of_nulls(parent, time):
            yield notice
    moved = [i for i in parent.indexes if route.moves_keys and key_limits.is_pinning(i)]
    moved = [i for i in moved if route.name == "archive" or key_limits.lacks_time(i, time)]
    holders = _first_to_go(table)[:1] if route.name == "archive" else []
    references = [key for holder in holders for key in foreign_keys.read(session, holder.name)]
    yield from key_limits.given_up(name, time, moved, references)
    if route.name == "archive" and table.default:
        yield (
            f"beside the default partition {table.default.name}, a query for the latest rows reads"
            " every archived partition; see `archiver partition --replace-default`"
        )
    if len(table.partitions) > MAX_PARTITIONS:
        yield f"only its oldest {MAX_PARTITIONS} partitions were examined; a dry run examines all"
