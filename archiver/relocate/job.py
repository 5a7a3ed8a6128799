"""What is asked of the engine, and what preflight makes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from archiver.archive.following import StoredSchema
from archiver.archive.layouts.base import Layout
from archiver.archive.layouts.local import Local
from archiver.archive.projection import Projection
from archiver.catalog.definition import Definition, describe
from archiver.catalog.types import UserType, used_by
from archiver.config import LayoutName
from archiver.db import PRIMARY, Context, ServerId, Session, in_parallel
from archiver.db.sql import Name, Sql, sql
from archiver.errors import DisturbedError
from archiver.journal.log import Log
from archiver.journal.records import Location, SavedDefinition
from archiver.periods import Span
from archiver.schema import containers, foreign_keys
from archiver.schema.exchange import staged_name
from archiver.schema.foreign_keys import ForeignKey
from archiver.schema.id_ranges import IdRange
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Partition, Table

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Request:
    """Rewrite the partition of `span` on the server `to`."""

    verb: str  # for messages
    span: Span
    to: ServerId
    layout: LayoutName = "rows"
    tier: Literal["hot", "clustered"] | None = None  # on the primary; None leaves it in its own
    accept_damage: bool = False
    divide: bool = True  # on an archive, whether the partition may become a container


@dataclass(frozen=True)
class Origin:
    """Where rows come from, and how to read them."""

    location: Location
    projection: Projection

    @property
    def server(self) -> ServerId:
        return self.location.server

    @property
    def relation(self) -> Name:
        return self.location.relation


@dataclass(frozen=True)
class Division:
    """How the rows are divided when the target is a container."""

    ids: IdRange  # of those that go to the archive
    stored: IdRange  # the same, by the column's name there
    late: Local  # for the others


# The state of the trigger of each log, from when it began.
Triggers = list[str | None]


def creation_lock(attempt: str) -> Sql:
    """Held while the target is created, so that a clean-up cannot miss a commit in flight."""
    return sql("SELECT pg_advisory_xact_lock({})", int(attempt, 16))


@dataclass(frozen=True)
class Job:
    """One attempt at a request, with all that preflight has found out."""

    id: str
    request: Request
    table: Table
    partition: Partition
    outgoing: Definition  # what is attached to the parent now
    last_local: SavedDefinition  # what the partition was when it was last hot
    types: list[UserType]
    obstacle_kinds: frozenset[Obstacle]
    source: Origin
    live: Origin  # where the application writes: the source, or its offline stand-in
    target: Location
    layout: Layout
    schema: StoredSchema  # of the target, if it is on an archive
    foreign_keys: tuple[ForeignKey, ...] = ()  # the partition's real ones
    # These two come from `division.plan`.
    late: Origin | None = None  # the local part, if the source is a container
    division: Division | None = None

    @property
    def label(self) -> str:
        return self.table.label(self.partition.span)

    @property
    def log(self) -> Log:
        return self.log_of(self.live)

    def log_of(self, origin: Origin) -> Log:
        return Log.of_attempt(self.id, origin.location)

    @property
    def logged(self) -> list[Origin]:
        """All that the application writes to."""
        return [self.live, self.late] if self.late else [self.live]

    @property
    def origins(self) -> list[Origin]:
        """All that has rows."""
        return [self.source, *self.logged] if self.is_merge else self.logged

    @property
    def is_merge(self) -> bool:
        """Whether the rows of an offline stand-in are being added to the archived ones."""
        return self.live != self.source

    @property
    def sorts_on_archive(self) -> bool:
        """Whether the rows go through a spool. Those that are on an archive are sorted in place."""
        leaves_primary = self.source.server is PRIMARY and self.target.server is not PRIMARY
        return leaves_primary and self.table.config.sort_on == "archive"

    @property
    def expected_rows(self) -> int:
        partition = self.partition
        rows = partition.archived.rows if partition.archived else partition.estimated_rows
        return rows or partition.bytes // 100

    @property
    def staged(self) -> Name:
        return staged_name(self.id)

    @property
    def thins(self) -> bool:
        """Whether unwanted rows are deleted first: only as a partition leaves the hot tier."""
        leaves = self.request.to is not PRIMARY or self.request.tier == "clustered"
        return self.table.config.thins and self.partition.is_local and leaves

    def side_by_side(
        self, here: Callable[[], T], beside: Callable[[], U], session: Session
    ) -> tuple[T, U]:
        """`in_parallel`, with `beside` on `session`. Under a rate limit, one after the other."""
        if not self.table.config.rate_limit:
            return in_parallel(here, beside, [session])
        first = beside()
        return here(), first

    def require_undisturbed(self, context: Context, primary: Session, triggers: Triggers) -> None:
        """DDL, TRUNCATE and a disabled trigger change a table without a trace in the log."""
        name, parent = self.partition.name, self.table.name

        def is_disturbed(origin: Origin, trigger: str | None) -> bool:
            session = primary if origin.server is PRIMARY else context.session(origin.server)
            return self.log_of(origin).state(session) != trigger or (
                origin.location != Location(PRIMARY, name)
                and describe(session, origin.relation) != origin.projection.stored
            )

        if (
            describe(primary, name) != self.outgoing
            or describe(primary, parent) != self.table.parent
            or (
                self.target.server is PRIMARY
                and foreign_keys.read(primary, name) != self.foreign_keys
            )
            or any(map(is_disturbed, self.logged, triggers))
            or (self.types and used_by(primary, parent) != self.types)
            or any(containers.in_the_way(primary, self.table, self.partition, self.obstacle_kinds))
        ):
            raise DisturbedError(
                f"{self.label} was altered or truncated while it was being copied",
                hint="run the same command again",
            )
