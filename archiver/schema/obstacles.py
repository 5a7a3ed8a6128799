"""What PostgreSQL cannot keep when a table is replaced, each with its reason and remedy."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum

from archiver.catalog.definition import Definition
from archiver.catalog.servers import Facts
from archiver.catalog.types import UserType
from archiver.db import Session
from archiver.db.sql import Name, load
from archiver.errors import ArchiverError
from archiver.tables.model import Partition, Table

_OR_STAY = ", or leave this table where it is"
_RECREATE = "create the archive database with the primary's ENCODING and LOCALE, from template0"


class Obstacle(Enum):
    """A kind that schema/obstacles.sql finds: what it is, why it matters, and the way out."""

    NOT_OWNER = (
        "our role cannot act as its owner, {}",
        "Only the owner can replace a table.",
        "GRANT {} TO the role in the primary's dsn, from PostgreSQL 16 on WITH INHERIT TRUE,"
        " SET TRUE; `archiver init` does that",
    )
    OWNER_CANNOT_CREATE = (
        "its owner cannot create tables in its schema",
        "The replacement could not be given to the owner.",
        "GRANT CREATE ON SCHEMA {}",
    )
    HIDDEN_ROWS = (
        "{} forces row security on our role",
        "A copy that cannot see every row would lose some.",
        "ALTER ROLE ... BYPASSRLS for the role in the primary's dsn",
    )
    INCOMING_KEY = (
        "constraint {} references it",
        "A foreign key cannot follow its rows to another table.",
        "drop the constraint" + _OR_STAY,
    )
    OUTGOING_KEY = (
        "it has the foreign key {}",
        "A copy under way could not honour it.",
        "drop the constraint, and add it again afterwards",
    )
    UNUSUAL_FOREIGN_KEY = (
        "the foreign key {} is NOT ENFORCED, or has a PERIOD",
        "Only ordinary foreign keys can be kept for the partitions.",
        "drop the constraint",
    )
    PARENT_FOREIGN_KEY = (
        "the parent has the foreign key {}",
        "PostgreSQL allows no foreign partition under a parent with a foreign key.",
        "`archiver init --move-keys` moves it to the partitions, where it is still enforced",
    )
    NEEDS_KEY = (
        "{} relies on the primary key to GROUP BY it alone",
        "That takes a key on the table itself.",
        "add the other columns to its GROUP BY",
    )
    PARENT_KEY = (
        "the parent has the unique key {}",
        "PostgreSQL allows no foreign partition under a parent with a unique key.",
        "`archiver init --move-keys` moves it to the partitions, where it is still enforced;"
        " ON CONFLICT (columns) on the parent then stops working. A `tablespace` keeps both",
    )
    CONSTRAINT_TRIGGER = (
        "it has the constraint trigger {}",
        "A foreign partition cannot have one.",
        "make it an ordinary trigger" + _OR_STAY,
    )
    TRANSITION_TRIGGER = (
        "trigger {} uses a transition table",
        "Writes to a foreign partition would fail.",
        "rewrite it without REFERENCING" + _OR_STAY,
    )
    ROW_TRANSITION_TRIGGER = (
        "the row trigger {} uses a transition table",
        "A partitioned table cannot have such a trigger.",
        "rewrite it without REFERENCING",
    )
    CHANGE_TRIGGER = (
        "it has the row-level UPDATE or DELETE trigger {}",
        "With one, every UPDATE or DELETE of a columnar partition would fail.",
        'use layout = "rows"',
    )
    DEPENDENT = (
        "{} depends on it",
        "It would go on pointing at the old table.",
        "drop it and create it again afterwards; if it is on a partition, base it on the parent",
    )
    VIEW = (
        "{} depends on it",
        "It would go on pointing at the old table.",
        "base it on the parent, or drop it and create it again afterwards",
    )
    ATTACHMENT = (
        "it has the {}",
        "That cannot be carried over.",
        "drop it, and create it again afterwards",
    )
    OWN_SEQUENCE = (
        "it owns the sequence {}",
        "The sequence would be dropped with the old table.",
        "ALTER SEQUENCE {} OWNED BY NONE",
    )
    INHERITANCE = (
        "it is linked to {} by inheritance",
        "A partitioned table cannot be.",
        "use ALTER TABLE ... NO INHERIT",
    )
    OWN_ROW_SECURITY = (
        "the partition {} has row security of its own",
        "A foreign table cannot have any; the parent's still applies.",
        "disable it and revoke direct access to the partition" + _OR_STAY,
    )
    VIRTUAL_COLUMN = (
        "column {} is virtual",
        "Only stored generated columns can be proven.",
        "make it STORED",
    )
    RESERVED_NAME = (
        "it has a column called {}",
        "Names that start with archiver_ are ours.",
        "rename the column",
    )
    PUBLISHES_ALL = (
        "publication {} is FOR ALL TABLES",
        "It would send our log and our unfinished copies to its subscribers, which lack them.",
        "publish a list of tables or schemas instead",
    )
    PUBLISHES_IT = (
        "publication {} names it",
        "Its replacement would silently drop out of the publication.",
        "take it out of the publication, or publish the parent instead",
    )
    PUBLISHES_PARENT = (
        "it is in publication {}",
        "Writes to an archived partition do not reach subscribers.",
        "take the table out of the publication, or accept that with allow_published = true",
    )
    SUBSCRIBED = (
        "{} is the target of a subscription",
        "Logical replication cannot follow it to a replacement.",
        "archive on the publisher instead",
    )

    def error(self, name: str) -> ArchiverError:
        """The refusal for the object of that name."""
        what, why, hint = self.value
        return ArchiverError(what.format(name), detail=why, hint=hint.format(name))


# What stands in the way only of a foreign partition, and what only of one kind of replacement.
WHEN_FOREIGN = frozenset(
    {
        Obstacle.PARENT_KEY,
        Obstacle.PARENT_FOREIGN_KEY,
        Obstacle.UNUSUAL_FOREIGN_KEY,
        Obstacle.CONSTRAINT_TRIGGER,
        Obstacle.TRANSITION_TRIGGER,
        Obstacle.OWN_ROW_SECURITY,
    }
)
_SOMETIMES = {Obstacle.ROW_TRANSITION_TRIGGER, Obstacle.CHANGE_TRIGGER}
_SOMETIMES |= {Obstacle.OWN_SEQUENCE, Obstacle.PUBLISHES_PARENT, Obstacle.NEEDS_KEY}
ALWAYS = frozenset(Obstacle) - WHEN_FOREIGN - _SOMETIMES
# The engine carries foreign keys and virtual columns over, but not a sequence.
WHEN_RELOCATING = ALWAYS - {Obstacle.VIRTUAL_COLUMN, Obstacle.OUTGOING_KEY} | {
    Obstacle.OWN_SEQUENCE
}
WHEN_DETACHING = frozenset({Obstacle.DEPENDENT, Obstacle.VIEW, Obstacle.NOT_OWNER})


def find(
    session: Session, table: Name, parent: Name | None, kinds: Collection[Obstacle]
) -> list[ArchiverError]:
    """The refusals, of the given kinds, that a table and its parent earn; the gravest first."""
    query = load("schema/obstacles", table=table.quoted, parent=parent and parent.quoted)
    rows = session.prepared_rows(query)
    return [k.error(row.name) for k in Obstacle if k in kinds for row in rows if row.kind == k.name]


def of_state(table: Table, partition: Partition) -> Iterator[ArchiverError]:
    if partition.subpartitioned and not partition.parts:  # a container has a refusal of its own
        yield ArchiverError(
            f"{partition.name} is sub-partitioned",
            detail="Only plain partitions can be relocated.",
            hint="replace it with one plain partition",
        )
    if partition.detaching:
        yield ArchiverError(
            f"a DETACH CONCURRENTLY of {partition.name} is pending",
            detail="Its rows are already hidden from the parent.",
            hint=f"finish it with ALTER TABLE {table.name.quoted} DETACH PARTITION"
            f" {partition.name.quoted} FINALIZE, then attach it again if it should stay",
        )


def of_types(types: Iterable[UserType]) -> Iterator[ArchiverError]:
    for found in types:
        if found.name.schema == "pg_catalog":
            yield ArchiverError(
                f"it has a column of type {found.name.name}",
                detail="Such values mean nothing outside the database that they are in.",
                hint="change the column to text",
            )


def of_server(name: str, archive: Facts, primary: Facts) -> Iterator[ArchiverError]:
    if not archive.fsync:
        yield ArchiverError(
            f"{name} runs with fsync = off",
            detail="A crash there could destroy the only copy.",
            hint="turn fsync on",
        )
    if archive.encoding != primary.encoding:
        yield ArchiverError(
            f"{name} has the encoding {archive.encoding}, the primary {primary.encoding}",
            hint=_RECREATE,
        )


def of_columns(
    name: str, archive: Facts, primary: Facts, like: Definition
) -> Iterator[ArchiverError]:
    if archive.monetary != primary.monetary and any("money" in c.base for c in like.columns):
        yield ArchiverError(
            f"{name} has lc_monetary {archive.monetary}, the primary {primary.monetary}",
            detail="Money would be misread between them.",
            hint="set the same lc_monetary on both databases",
        )


def of_collations(name: str, differing: Mapping[str, str]) -> Iterator[ArchiverError]:
    """`differing` has a column for each collation that behaves otherwise on the archive."""
    for collation, column in differing.items():
        yield ArchiverError(
            f"{name} lacks the collation {collation}, or orders text otherwise under it",
            detail=f"Filters on {column} would match other rows there.",
            hint=f"{_RECREATE}, on a host with the same C library or ICU;"
            ' or give the column COLLATE "C"',
        )


def refuse(doing: str, obstacles: Iterable[ArchiverError]) -> None:
    """Raise one error for the first obstacle, if there is any, and name the others."""
    if found := list(obstacles):
        first, *others = found
        also = "".join(f"\nAlso: {other.message}." for other in others)
        detail = f"{first.detail} Nothing was changed.{also}".strip()
        raise ArchiverError(f"cannot {doing}: {first.message}", detail=detail, hint=first.hint)
