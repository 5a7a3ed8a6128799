"""Carrying a local partition's foreign keys to its local copy.

The copy has none while it is built. It lags, so a key on it would refuse the delete of a referenced
row that the application is entitled to, or cascade behind the replay's back. Until the swap the
keys of the source guard the rows, and what they cascade is logged like any other write. Within the
swap the two tables are identical, so the keys change tables as they are, with no scan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from archiver.catalog.definition import Check
from archiver.catalog.servers import has_superuser_procedure
from archiver.db import Session
from archiver.db.sql import Name, Sql, load, sql
from archiver.errors import ArchiverError
from archiver.schema import ddl

# The procedure that spares a valid key its scan.
CARRY_VALIDITY = Name("archiver", "carry_validity")


@dataclass(frozen=True)
class ForeignKey:
    name: str
    text: str  # without NOT VALID
    valid: bool
    comment: str | None
    references: Name
    permitted: bool  # our role may make such a key


def read(session: Session, table: Name) -> tuple[ForeignKey, ...]:
    """The keys from a table: its own, and those that it has from its parent."""
    return tuple(
        ForeignKey(k.name, k.text, k.valid, k.comment, Name(k.to_schema, k.to_name), k.permitted)
        for k in session.rows(load("catalog/foreign_keys", table=table.quoted))
    )


def referenced(keys: Sequence[ForeignKey]) -> list[Name]:
    """The tables that moving these keys locks."""
    return list(dict.fromkeys(key.references for key in keys))


def refusals(session: Session, keys: Sequence[ForeignKey]) -> Iterator[ArchiverError]:
    """Why these keys cannot be carried."""
    for key in keys:
        if not key.permitted:
            yield ArchiverError(
                f"our role may not refer to {key.references}, as the foreign key {key.name} does",
                hint="`archiver init --primary-admin DSN` grants that",
            )
        elif key.valid and not has_superuser_procedure(session, CARRY_VALIDITY):
            yield ArchiverError(
                f"it has the foreign key {key.name}",
                detail="Carrying one takes a procedure that only a superuser can install.",
                hint="run `archiver init --primary-admin DSN` once, with a superuser's DSN",
            )


def add_unchecked(keys: Sequence[ForeignKey], table: Name) -> Iterator[Sql]:
    """Add the keys as NOT VALID, which takes no scan."""
    unchecked = (Check(key.name, f"{key.text} NOT VALID", comment=key.comment) for key in keys)
    return ddl.add_checks(table, unchecked)


def carry(keys: Sequence[ForeignKey], source: Name, copy: Name) -> Iterator[Sql]:
    """In the swap: give the source's keys to its identical copy. `retire` drops the source's."""
    yield from add_unchecked(keys, copy)
    if any(key.valid for key in keys):
        yield sql("CALL {}({}, {})", CARRY_VALIDITY, source.quoted, copy.quoted)
