"""Which unique keys can be enforced partition by partition, and what that gives up."""

from collections.abc import Iterator, Sequence

from archiver.catalog.definition import Definition, Index
from archiver.config import TableConfig
from archiver.db import Session
from archiver.db.sql import Name, load
from archiver.errors import ArchiverError
from archiver.schema import obstacles
from archiver.schema.foreign_keys import ForeignKey, referenced
from archiver.schema.obstacles import Obstacle
from archiver.schema.statements import naming_a_conflict
from archiver.schema.surrogates import is_surrogate

_IF_GENERATED = (
    ". If the application draws its values from a sequence or at random, give the column such a"
    " DEFAULT, as nextval(...) or gen_random_uuid(), and use --move-keys"
)


def is_pinning(index: Index) -> bool:
    """Whether, on a parent, it keeps partitions from being archived or from shedding a btree."""
    return index.enforces or index.method == "btree"


def lacks_time(index: Index, time: str) -> bool:
    """Whether it is a unique key that no table partitioned on `time` can have as a whole."""
    return index.unique and time not in index.columns


def stays_in_tablespace(config: TableConfig) -> bool:
    """Whether a table is meant never to reach an archive."""
    return config.tablespace is not None and config.archive_after is None


def to_move(indexes: Sequence[Index], time: str, config: TableConfig) -> list[Index]:
    """Those of a table's indexes that --move-keys leaves on the partitions only.

    In a tablespace a key hinders nothing. And where others make the partitions, those get their
    btrees from the parent, which gives them up only for clustering.
    """

    def moves(index: Index) -> bool:
        if index.enforces:
            return lacks_time(index, time) or not stays_in_tablespace(config)
        return config.create_partitions or config.cluster_after is not None

    return [index for index in indexes if is_pinning(index) and moves(index)]


def against_partitioning(
    session: Session, table: Definition, time: str, moved: Sequence[Index]
) -> Iterator[ArchiverError]:
    """The keys of a plain table that stand in the way; those that nothing helps come first."""
    keys = [index for index in table.indexes if index.is_exclusion or lacks_time(index, time)]
    detail = f"A partitioned table can have only unique keys that include {time}."
    surrogates = [key for key in keys if is_surrogate(session, table, key)]
    for key in keys:
        if key not in surrogates:
            yield ArchiverError(
                f"{key.name} cannot be enforced partition by partition",
                detail=f"{detail} Its values come from the application, so a duplicate in"
                " another period would go unnoticed.",
                hint=f"drop it, or replace it with a key that includes {time}"
                + (_IF_GENERATED if key.unique and len(key.columns) == 1 else ""),
            )
    for key in surrogates:
        if key not in moved:
            yield ArchiverError(
                f"the key {key.name} lacks {time}",
                detail=detail,
                hint="--move-keys enforces it in each partition instead; with --dry-run it says"
                " what that gives up",
            )


def against_moving(
    session: Session, table: Definition, moved: Sequence[Index]
) -> list[ArchiverError]:
    """What can be seen to need these indexes on the table itself."""
    found: list[ArchiverError] = []
    if any(index.enforces for index in moved):
        staying = [index for index in table.indexes if index.unique and index not in moved]
        found += naming_a_conflict(session, table.name, staying)
    if any(index.is_primary_key for index in moved):
        found += obstacles.find(session, table.name, None, {Obstacle.NEEDS_KEY})
    needing = session.value(load("setup/publication_needing_key", parent=table.name.quoted))
    if needing and any(index.is_primary_key or index.replica_identity for index in moved):
        found.append(
            ArchiverError(
                f"publication {needing} identifies its rows by the parent's key",
                hint="set REPLICA IDENTITY FULL on the parent and its partitions first",
            )
        )
    return found


def given_up(
    table: Name,
    time: str,
    moved: Sequence[Index],
    foreign_keys: Sequence[ForeignKey],
    we_create_partitions: bool = True,
) -> Iterator[str]:
    """What stops working when these are on the partitions only, a sentence for each."""
    keys = [index for index in moved if index.enforces]
    if not all(lacks_time(key, time) for key in keys):
        yield (
            f"ON CONFLICT (columns) and ON CONFLICT ON CONSTRAINT stop working on {table}; a bare"
            " ON CONFLICT DO NOTHING still works. If the application sends such upserts, keep the"
            " keys and use a `tablespace` instead"
        )
    for key in keys:
        columns = ", ".join(key.columns)
        if lacks_time(key, time):
            yield f"ON CONFLICT ({columns}) stops working on {table}, even in a tablespace"
            yield (
                f"({columns}) is unique only within each partition: a value that is given by hand"
                f" can be repeated in another period. A lookup by it without {time} reads every"
                " partition, and so needs the archive, unless it is a serial or an identity"
            )
        if key.is_primary_key:
            yield (
                f"the catalog will show no primary key on {table}: no foreign key can refer to it,"
                f" GROUP BY {columns} no longer covers its other columns, and an ORM that looks"
                " the key up must be told it (in Rails, `self.primary_key`)"
            )
    if foreign_keys:
        yield (
            f"the foreign keys of {table} still hold for all rows, but deleting from"
            f" {', '.join(map(str, referenced(foreign_keys)))} needs the archive once some are"
            " there. ALTER TABLE can then neither add nor drop one"
        )
    if (keys or foreign_keys) and not we_create_partitions:
        yield (
            "a partition that others make has none of these keys until the next `archiver run`,"
            " so have them made a day ahead"
        )
