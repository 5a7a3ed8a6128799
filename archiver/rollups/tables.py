"""Making the rollup tables, and having them follow the parent's migrations and privileges."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from archiver.buckets import DAY, Width
from archiver.catalog.definition import exists
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import Name, Sql, ident, idents, join, raw, sql, when
from archiver.errors import ArchiverError, ConfigError
from archiver.journal import store
from archiver.rollups.records import ROLLED, ROLLUPS, Field, Rollup, parts_table
from archiver.rollups.shape import Shape
from archiver.schema import ddl, obstacles
from archiver.schema.obstacles import Obstacle

# Among the parts, where a partition's share of the bucket begins.
PART_START = "part_start"
# It calls `share` at the end of every GRANT and REVOKE.
EVENT_TRIGGER = "archiver_share"


@dataclass(frozen=True)
class Change:
    """Statements for one transaction."""

    doing: str
    statements: Sequence[Sql]
    locked: Sequence[Name] = ()  # those that others may be using
    is_slow: bool = False

    def apply(self, context: Context) -> None:
        if self.locked and not self.is_slow:
            run_with_locks(context, self.doing, self.locked, *self.statements)
        else:
            session = context.session(PRIMARY, Purpose.WRITER)
            with giving_way(context, session), session.transaction():
                session.run(*self.statements)


def as_parts(fields: Iterable[Field]) -> list[Field]:
    """The same among the parts: named by key, and with an exact sum in the place of the mean."""
    return [replace(f, name=f.key, type="numeric" if f.role == "avg" else f.type) for f in fields]


def definitions(fields: Iterable[Field]) -> Sql:
    return join(sql("{} {}", ident(field.name), _type(field)) for field in fields)


def _type(field: Field) -> Sql:
    return sql(
        "{}{}", raw(field.type), when(field.collation, " COLLATE {}", raw(field.collation or ""))
    )


def share(parent: Name) -> Sql:
    """The statement that makes a parent's rollups as readable as it is."""
    return sql("CALL archiver.share_rollups({})", parent.quoted)


def is_shared(session: Session, parent: Name) -> bool:
    return not session.has_rows(sql("archiver.rollup_access({})", parent.quoted))


def refuse(session: Session, shape: Shape, rollups: Sequence[Rollup]) -> None:
    """Raise if the configured rollups cannot be kept."""
    table = shape.table
    if table.key.type == "date" and min(shape.widths).minutes < DAY:
        raise ConfigError(
            f"{table.name}: {table.key.column} is a date, so a bucket cannot be shorter than a day",
            hint="remove the shorter ones from rollups",
        )
    obstacles.refuse(f"roll up {table.name}", _obstacles(session, shape, rollups))


def _obstacles(
    session: Session, shape: Shape, rollups: Sequence[Rollup]
) -> Iterator[ArchiverError]:
    table = shape.table
    if table.parent.row_security:
        yield ArchiverError(
            "it has row security",
            detail="A rollup would show what its policies hide.",
            hint="remove rollups from this table",
        )
    for name, count in Counter(field.name for field in shape.fields).items():
        if count > 1:
            yield ArchiverError(
                f"a rollup would have two columns called {name}", hint=f"rename the column {name}"
            )
    ours = [rollup.relation for rollup in rollups]
    for width in shape.widths:
        wanted = table.name.plus(width.suffix)
        if wanted not in ours and exists(session, wanted):
            yield ArchiverError(f"the name {wanted} is taken", hint="rename or drop what has it")
    kinds = {Obstacle.NOT_OWNER, Obstacle.OWNER_CANNOT_CREATE, Obstacle.PUBLISHES_ALL}
    yield from obstacles.find(session, table.name, None, kinds)


def forget(lost: Iterable[str]) -> Iterator[Sql]:
    """Remove all that is ours of some rollups, by id. Their tables stay."""
    for id_ in lost:
        yield sql("DROP TABLE IF EXISTS {}", parts_table(id_))
        yield ROLLUPS.delete(id=id_)


def starts_over(shape: Shape, rollups: Sequence[Rollup]) -> bool:
    """Whether `changes` will leave no bucket."""
    wanted = _series(shape.fields), str(shape.zone)
    return any((_series(rollup.fields), rollup.zone) != wanted for rollup in rollups)


def changes(shape: Shape, rollups: Sequence[Rollup]) -> Iterator[Change]:
    """What gives the existing rollups a shape, and makes the missing ones."""
    table = shape.table
    again = ROLLED.delete(parent=table.name)
    if rollups and _series(rollups[0].fields) != _series(shape.fields):
        names = [rollup.relation for rollup in rollups]
        drops = [sql("DROP TABLE {}", name) for name in names]
        doing = "dropping them, as the series has changed"
        yield Change(doing, [*drops, *forget(rollup.id for rollup in rollups), again], names)
        rollups = []
    if rollups and rollups[0].zone != str(shape.zone):
        empty = [sql("DELETE FROM {}", name) for r in rollups for name in (r.relation, r.parts)]
        note = ROLLUPS.update({"parent": table.name}, zone=str(shape.zone))
        yield Change(f"emptying them for the time zone {shape.zone}", [*empty, note, again])
    for rollup in rollups:
        yield from _follow(shape, rollup)
    for width in sorted(set(shape.widths) - {rollup.width for rollup in rollups}):
        yield _create(shape, width)


def _series(fields: Iterable[Field]) -> set[int]:
    return {field.id for field in fields if field.role == "series"}


def _create(shape: Shape, width: Width) -> Change:
    table, id_, fields = shape.table, store.new_id(), shape.fields
    name, parts, time = table.name.plus(width.suffix), parts_table(id_), ident(shape.time.name)
    key = idents(field.name for field in fields if field.role in ("series", "time"))
    start = sql("{} {}", ident(PART_START), shape.time.portable_type)
    statements = [
        sql("CREATE TABLE {} ({})", name, definitions(fields)),
        sql("CREATE UNIQUE INDEX ON {} ({}) NULLS NOT DISTINCT", name, key),
        *([sql("CREATE INDEX ON {} ({})", name, time)] if shape.series else []),
        # Or a publication of the whole schema would make PostgreSQL refuse our deletes.
        ddl.alter(name, "REPLICA IDENTITY FULL"),
        sql("CREATE TABLE {} ({}, {})", parts, start, definitions(as_parts(fields))),
        sql("CREATE INDEX ON {} ({})", parts, ident(PART_START)),
        ROLLUPS.insert(
            id=id_,
            parent=table.name,
            minutes=width.minutes,
            relation=name,
            given_name=name.name,
            zone=str(shape.zone),
            fields=_as_json(fields),
        ),
        share(table.name),
    ]
    return Change(f"creating {name}", statements)


def _follow(shape: Shape, rollup: Rollup) -> Iterator[Change]:
    table, name, fields = shape.table, rollup.relation, shape.fields
    wanted = table.name.plus(rollup.width.suffix)
    if set(fields) != set(rollup.fields):
        types = {field.key: (field.type, field.collation) for field in rollup.fields}
        statements = [
            *_alter(name, rollup.fields, fields),
            *_alter(rollup.parts, as_parts(rollup.fields), as_parts(fields)),
            ROLLUPS.update({"id": rollup.id}, fields=_as_json(fields)),
            share(table.name),
        ]
        rewrites = any(types.get(f.key) not in (None, (f.type, f.collation)) for f in fields)
        yield Change(f"altering {name} like its parent", statements, [name], is_slow=rewrites)
    if (name, rollup.given_name) != (wanted, wanted.name):
        note = ROLLUPS.update({"id": rollup.id}, given_name=wanted.name)
        yield Change(f"renaming {name} to {wanted}", [*ddl.rename(name, wanted), note], [name])


def _alter(table: Name, present: Sequence[Field], wanted: Sequence[Field]) -> Iterator[Sql]:
    old, keys = {field.key: field for field in present}, {field.key for field in wanted}
    yield from (ddl.alter(table, "DROP {}", ident(f.name)) for f in present if f.key not in keys)
    # In two steps, since two columns may have exchanged their names.
    renamed = [field for field in wanted if old.get(field.key, field).name != field.name]
    for field in renamed:
        interim = ident(f"archiver_{field.key}")
        yield ddl.alter(table, "RENAME {} TO {}", ident(old[field.key].name), interim)
    for field in renamed:
        yield ddl.alter(table, "RENAME {} TO {}", ident(f"archiver_{field.key}"), ident(field.name))
    clauses = []
    for field in wanted:
        name, before = ident(field.name), old.get(field.key)
        if before is None:
            clauses.append(sql("ADD {}", definitions([field])))
        elif (before.type, before.collation) != (field.type, field.collation):
            # Numbers are converted as numbers, and whatever names a series by way of its text.
            using = when(field.role == "series", " USING {}::text::{}", name, raw(field.type))
            clauses.append(sql("ALTER {} TYPE {}{}", name, _type(field), using))
    if clauses:
        yield ddl.alter(table, "{}", join(clauses))


def _as_json(fields: Iterable[Field]) -> str:
    return json.dumps([asdict(field) for field in fields])
