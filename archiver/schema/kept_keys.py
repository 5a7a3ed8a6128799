"""The foreign keys that a parent or an archived partition cannot have, and that we keep for them.

The work is done in SQL, by sql/routines/primary/foreign_keys*.sql, where the triggers need it too.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session, UnreachableError
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import Name, Sql, ident, idents, load, raw, sql
from archiver.errors import ArchiverError
from archiver.journal.records import Location

# In place of a partition's bound: the keys that were moved off the parent, which all of them have.
OF_PARENT = ""
_CHORES = ("give", "validate", "release", "unhook", "forget")
_VALUES_AT_ONCE = 10_000


@dataclass(frozen=True)
class KeptKey:
    id: str
    name: str
    text: str
    valid: bool
    comment: str | None
    columns: tuple[str, ...]
    references: Name


def read(session: Session, parent: Name, bound: str = OF_PARENT) -> list[KeptKey]:
    """The keys that the partition with a bound is to have."""
    return [
        KeptKey(k.id, k.name, k.text, k.valid, k.comment, (*k.columns,), Name(k.schema, k.table))
        for k in session.rows(load("schema/kept_keys", parent=parent.quoted, bound=bound))
    ]


def referenced(session: Session, parent: Name, bound: str = OF_PARENT) -> list[Name]:
    """The tables that giving a partition its keys locks."""
    return list(dict.fromkeys(key.references for key in read(session, parent, bound)))


def are_all_kept(session: Session, parent: Name, partition: Name) -> bool:
    """Whether a local partition has no foreign keys but those that were moved off its parent."""
    query = sql(
        "SELECT NOT EXISTS (SELECT definition FROM archiver.real_keys({})"
        " EXCEPT SELECT definition FROM archiver.keys_for({}, {}))",
        partition.quoted,
        parent.quoted,
        OF_PARENT,
    )
    return bool(session.value(query))


def keep(parent: Name, source: Name, bound: str = OF_PARENT) -> Sql:
    """The statement that records the real keys of `source`, before they are dropped."""
    return sql("CALL archiver.keep_keys({}, {}, {})", parent.quoted, source.quoted, bound)


def drop_real(table: Name) -> Sql:
    return sql("CALL archiver.drop_real_keys({})", table.quoted)


def give_real(parent: Name, partition: Name) -> Sql:
    """For a local partition, once it is attached. `settle` validates them if it has rows."""
    return sql("CALL archiver.give_real_keys({}, {})", parent.quoted, partition.quoted)


def give_triggers(partition: Name) -> Sql:
    """For an archived partition, once it is attached and in the journal."""
    return sql("CALL archiver.give_key_triggers({})", partition.quoted)


def lock(parent: Name, bound: str) -> Sql:
    """For a transaction that takes an archived partition away, or out of the trash."""
    return sql("CALL archiver.lock_keys({}, {})", parent.quoted, bound)


def release(key: KeptKey) -> Sql:
    """For a key that the parent has again."""
    return sql("DELETE FROM archiver.key_holders WHERE (key, bound) = ({}, {})", key.id, OF_PARENT)


def refusals(session: Session, table: Name, *, of_our_role: bool = True) -> Iterator[ArchiverError]:
    """Why the keys from a local table could not be enforced once its rows are archived.

    Without `of_our_role`, only the reasons that no grant would remove.
    """
    or_stay = "; or compress the table in a `tablespace`, where the key stays as it is"
    for key in session.rows(load("schema/kept_key_obstacles", table=table.quoted)):
        what = f"the foreign key {key.name} refers to {key.referenced}"
        if key.has_family:
            yield ArchiverError(
                f"{what}, which is partitioned or linked by inheritance",
                detail="Our triggers would not see every delete there.",
                hint="drop the constraint" + or_stay,
            )
        elif key.is_foreign and of_our_role:
            yield ArchiverError(
                f"{what}, whose owner our role cannot act as",
                detail="That table needs triggers of ours, to reach the archived rows.",
                hint=f"GRANT {key.owner} TO the role in the primary's dsn;"
                " `archiver init --primary-admin DSN` does that",
            )
        elif key.hides_rows and of_our_role:
            yield ArchiverError(
                f"{what}, which forces row security on our role",
                hint="ALTER ROLE ... BYPASSRLS for the role in the primary's dsn",
            )
        elif key.sets_default:
            yield ArchiverError(
                f"the foreign key {key.name} has the action SET DEFAULT",
                detail="That is not carried out on archived rows.",
                hint="use another action" + or_stay,
            )


def guard_columnar(
    context: Context, parent: Name, partition: Name, to: Location, stored: Mapping[str, str]
) -> None:
    """Have the columnar copy of a partition refuse an UPDATE that changes what a row refers to."""
    query = load("schema/referring_columns", parent=parent.quoted, partition=partition.quoted)
    keys = [
        {"name": key.name, "columns": [stored[c] for c in key.columns], "match_full": key.is_full}
        for key in context.primary.rows(query)
    ]
    if not keys:
        return
    archive, table = context.session(to.server), to.relation
    schema, referring = ident(table.schema), json.dumps(keys)
    archive.run(
        sql("UPDATE {}.contents SET referring = {} WHERE name = {}", schema, referring, table.name),
        sql("CALL {}.guard_references({})", schema, table.name),
    )


def orphans(
    context: Context,
    parent: Name,
    bound: str,
    reader: Session,
    rows: Sql,
    stored: Mapping[str, str] | None = None,
) -> Iterator[ArchiverError]:
    """For rows that were in the trash: the keys whose referenced rows have gone meanwhile.

    `rows` is a FROM item for `reader`, with the `stored` names for the parent's columns.
    """
    for key in (key for key in read(context.primary, parent, bound) if key.valid):
        columns = idents((stored or {}).get(name, name) for name in key.columns)
        query = sql(
            "SELECT ARRAY(SELECT value FROM json_each_text(to_json(keys))) FROM"
            " (SELECT DISTINCT {columns} FROM {rows} WHERE num_nulls({columns}) = 0) AS keys",
            columns=columns,
            rows=rows,
        )
        with giving_way(context, reader):
            values = reader.column(query)
        missing: list[list[str]] = []
        for first in range(0, len(values), _VALUES_AT_ONCE):
            look_up = sql(
                "SELECT (archiver.lock_referenced(k, {})).missing FROM archiver.kept_keys k"
                " WHERE id = {}",
                json.dumps(values[first : first + _VALUES_AT_ONCE]),
                key.id,
            )
            missing += context.primary.value(look_up) or []
        if missing:
            some = ", ".join(f"({', '.join(value)})" for value in sorted(missing)[:10])
            yield ArchiverError(
                f"its rows refer to keys that {key.references} no longer has, against {key.name}",
                detail=f"The missing keys, {len(missing)} in all, begin with {some}.",
                hint="insert them again, undrop, and then delete them",
            )


def prune_referrers(namespace: str) -> Sql:
    """For an archive, nightly: forget the late rows that every open transaction can see."""
    return sql("CALL {}()", Name(namespace, "prune_referrers"))


def is_unsettled(session: Session, parent: Name) -> bool:
    return session.has_rows(sql("archiver.key_chores({})", parent.quoted))


def settle(context: Context, parent: Name) -> None:
    """Give each local partition its kept keys, valid, and remove what no partition needs any more.

    Validating blocks neither table, and the keys hold for new rows before it.
    """
    query = (
        "SELECT nspname, relname, statement FROM archiver.key_chores({})"
        " JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE kind = {}"
    )
    doing = f"settling the foreign keys of {parent}"
    for kind in _CHORES:
        for chore in context.primary.rows(sql(query, parent.quoted, kind)):
            table, statement = Name(chore.nspname, chore.relname), raw(chore.statement)
            if kind == "validate":
                _validate(context, table, statement)
            else:
                locked = [table if kind in ("give", "unhook") else parent]
                run_with_locks(context, doing, locked, statement)


def _validate(context: Context, partition: Name, statement: Sql) -> None:
    reader = context.session(PRIMARY, Purpose.READER)
    try:
        with giving_way(context, reader):
            reader.execute(statement)
    except UnreachableError:
        raise
    except DatabaseError as error:
        raise ArchiverError(
            f"a foreign key of {partition} is enforced but NOT VALID: {error.message}",
            detail=error.detail,
            hint=error.hint or "correct those rows; the next `archiver run` validates it",
        ) from error
