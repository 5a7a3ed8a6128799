"""The triggers that note late writes, on the table that has the rows.

They are on each partition, so they see writes by any name, and on the archive for an archived one.
For a row that is too recent to have been rolled up they only compare its time with a constant.
Putting them on, or raising that constant, waits for the transactions that are writing to the table.
So a write is either committed before we read the rows, or noted in its own transaction.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

from archiver.archive.following import StoredSchema
from archiver.db import PRIMARY, Context, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Name, Sql, ident, load, sql, when
from archiver.journal import installation
from archiver.journal.installation import SCHEMA
from archiver.periods import END, Key
from archiver.rollups.records import ROLLED
from archiver.rollups.sources import Place, Source, look, stamp_of
from archiver.rollups.tables import Change
from archiver.tables.model import Table


def start(context: Context, table: Table, source: Source, until: datetime) -> None:
    """Have every write to a row before `until` noted from now on, and record that."""
    partition, record, places = source.partition, source.record, source.places or ()
    if record and source.is_watched and record.watched >= until:
        return
    doing = f"watching {partition.name} for late writes"
    local = [place.relation for place in places if place.server is PRIMARY]
    remote = [place for place in places if place.server is not PRIMARY]
    if partition.archived and not source.is_watched:
        schema = StoredSchema.present(
            context.primary, table.name, partition.name, partition.archived
        )
        key = replace(table.key, column=schema.names[table.key.column])
        remote = [_on_archive(context, doing, place, key) for place in remote]
    watched = until if local and until < partition.span.end else END
    match = {"parent": table.name, **source.key}

    def work(session: Session) -> None:
        def stamp() -> str:
            return stamp_of([*remote, *look(session, local, SCHEMA).values()])

        was_watched = record is not None and record.stamp == stamp()
        session.run(*(_triggers(name, SCHEMA, table.key, watched) for name in local))
        state = {"relation": source.oid, "stamp": stamp(), "watched": watched}
        if was_watched:
            session.execute(ROLLED.update(match, **state))
        else:
            fresh = ROLLED.insert(**match, **state, spans="", covers=[], seen={}, final=False)
            session.run(ROLLED.delete(**match), fresh)

    if local:
        with_locks(context, doing, local, work, mode="SHARE ROW EXCLUSIVE")
    else:
        with context.primary.transaction():
            work(context.primary)


def _on_archive(context: Context, doing: str, place: Place, key: Key) -> Place:
    assert place.server is not PRIMARY
    name, namespace = place.relation, installation.open_archive(context, place.server)
    context.session(place.server).execute(sql("CALL {}.prune_touched()", ident(namespace)))

    def work(session: Session) -> Place:
        session.run(_triggers(name, namespace, key, END))
        return look(session, [name], namespace)[name]

    return with_locks(context, doing, [name], work, server=place.server, mode="SHARE ROW EXCLUSIVE")


def _triggers(relation: Name, schema: str, key: Key, before: datetime) -> Sql:
    condition = partial(_condition, schema, key, before)
    parts = {"new": condition("new"), "old": condition("old")}
    return load("rollups/watch", table=relation, schema=ident(schema), **parts)


def _condition(schema: str, key: Key, before: datetime, row: str) -> Sql:
    """It is parsed for every statement, so it is kept small. Only whole seconds are exact."""
    time = ident(row, key.column)
    if not key.is_epoch:
        seconds = sql("floor(extract(epoch FROM {}))", time)
    elif key.per_second == 1 and key.is_integer:
        seconds = time
    else:
        seconds = sql("{} / {}", time if key.is_integer else sql("floor({})", time), key.per_second)
    is_late = when(before < END, "{} < {} AND ", time, key.value(before))
    return sql("{}{}.touch({}, {})", is_late, ident(schema), ident(row, "tableoid"), seconds)


def stopping(found: Iterable[Source]) -> Iterator[Change]:
    """Take the triggers off the local tables. On an archive they go with the next rewrite."""
    for place in (place for source in found for place in source.places or ()):
        if place.server is PRIMARY and place.has_triggers:
            drop = "DROP TRIGGER IF EXISTS {} ON {}"
            names = ("archiver_touch_new", "archiver_touch_old")
            statements = [sql(drop, ident(name), place.relation) for name in names]
            yield Change("no longer watching for late writes", statements, [place.relation])
