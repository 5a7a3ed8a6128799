"""Keeping archived tables in step with their parent.

The work is done in SQL, by sql/routines/primary/, so that the event trigger can do it inside the
application's migration. These are the ways in which the tool calls the same routines.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way, with_locks
from archiver.db.sql import Name, Sql, ident, raw, sql
from archiver.journal.installation import SCHEMA
from archiver.journal.records import ArchivedTable


@dataclass(frozen=True)
class StoredSchema:
    """How an archived table stores its partition. differences.sql describes the state."""

    state: dict[str, Any]

    @classmethod
    def of(cls, session: Session, parent: Name, relation: Name, state: Sql) -> Self:
        """A state, given as SQL, brought up to date with the partition `relation`."""
        query = "SELECT archiver.noted({}, {}::regclass, {}::regclass)"
        return cls(session.value(sql(query, state, parent.quoted, relation.quoted)))

    @classmethod
    def new(cls, session: Session, parent: Name, relation: Name) -> Self:
        """That of a table which is loaded from the partition as it is now."""
        return cls.of(session, parent, relation, raw("NULL"))

    @classmethod
    def present(
        cls, session: Session, parent: Name, relation: Name, archived: ArchivedTable
    ) -> Self:
        """That of an existing table. Raises if some value of its rows cannot be known."""
        schema = cls.of(session, parent, relation, _saved_state(archived))
        session.execute(
            sql("CALL archiver.require_known({}, {}, false)", schema.json, parent.quoted)
        )
        return schema

    @classmethod
    def saved(cls, session: Session, archived: ArchivedTable) -> Self:
        """As the journal has it, whatever the parent has become since."""
        return cls(session.value(_saved_state(archived)))

    @property
    def json(self) -> str:
        return json.dumps(self.state)

    @property
    def applied(self) -> dict[str, Any]:
        """The state once the archive has carried out its request, and so has every column."""
        entries = self.state["columns"].items()
        columns = {id_: {k: v for k, v in e.items() if k != "initial"} for id_, e in entries}
        return self.state | {"columns": columns}

    @property
    def columns(self) -> dict[str, dict[str, Any]]:
        """The entries, by the parent's present names."""
        return {entry["definition"]["name"]: entry for entry in self.state["columns"].values()}

    @property
    def names(self) -> dict[str, str]:
        """The stored name of each of the parent's columns."""
        return {name: entry["stored"] for name, entry in self.columns.items()}

    @property
    def collations(self) -> dict[str, str]:
        """Each collation that is in use, with one of its columns."""
        used = {entry["definition"]["collation"]: name for name, entry in self.columns.items()}
        return {collation: name for collation, name in used.items() if collation}

    @property
    def is_validated(self) -> bool:
        """Whether the rows are known to meet every constraint that PostgreSQL trusts."""
        return all(r["key"] in self.state["validated"] for r in self.state["rules"] if r["valid"])

    @property
    def needs_rewrite(self) -> bool:
        return any(entry["steps"] for entry in self.columns.values())

    def validated_only(self, keys: Iterable[str]) -> Self:
        return replace(self, state=self.state | {"validated": list(keys)})

    def request(self, session: Session, parent: Name) -> str:
        """What the archive needs to know of it, as JSON."""
        return str(
            session.value(sql("SELECT archiver.request({}, {})::text", self.json, parent.quoted))
        )


def _saved_state(archived: ArchivedTable) -> Sql:
    return sql("(SELECT stored FROM archiver.copies WHERE id = {})", archived.id)


def track(parent: Name) -> Sql:
    """The statement that records a parent's columns and local partitions as they are now."""
    return sql("CALL archiver.track({})", parent.quoted)


def following(archived: ArchivedTable, foreign_table: Name, *, validate: bool) -> Sql:
    """The query that has an archived table follow its foreign table, short of a rewrite."""
    return sql("SELECT archiver.follow({}, {}, {})", archived.id, foreign_table.quoted, validate)


def follow(
    context: Context,
    parent: Name,
    foreign_table: Name,
    archived: ArchivedTable,
    *,
    validate: bool = True,
) -> None:
    """Do for a live partition what the event trigger would have done, without holding anyone up."""
    context.primary.execute(track(parent))
    # Whatever is refused is refused here, before any lock is taken. It also leaves the session
    # with the routines compiled and the link open, which would take much of the lock budget.
    locker = context.session(PRIMARY, Purpose.LOCKER)
    schema = StoredSchema.present(locker, parent, foreign_table, archived)
    schema.request(locker, parent)
    locker.execute(sql("SELECT FROM {} LIMIT 0", foreign_table))

    def change(session: Session) -> None:
        session.execute(sql("LOCK ONLY {} IN ACCESS SHARE MODE", parent))
        session.execute(following(archived, foreign_table, validate=False))

    with_locks(context, f"syncing {foreign_table}", [foreign_table], change)
    if validate and not schema.is_validated:  # new rows are checked now, so this needs no lock
        reader = context.session(PRIMARY, Purpose.READER)
        with giving_way(context, reader), reader.transaction():
            reader.execute(sql("LOCK ONLY {} IN ACCESS SHARE MODE", parent))
            reader.execute(following(archived, foreign_table, validate=True))


def differing_collations(
    primary: Session, archive: Session, namespace: str, schema: StoredSchema
) -> dict[str, str]:
    """Those of `schema.collations` that an archive lacks, or under which it orders otherwise."""

    def behaviour(session: Session, routines: str, name: str) -> object:
        query = "SELECT {}.collation_behaviour(to_regcollation({}))"
        return session.value(sql(query, ident(routines), name))

    return {
        name: column
        for name, column in schema.collations.items()
        if behaviour(primary, SCHEMA, name) != behaviour(archive, namespace, name)
    }
