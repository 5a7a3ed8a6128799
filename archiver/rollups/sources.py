"""The partitions that feed a table's rollups, and how far behind each of them is."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from archiver.archive.layouts.registry import LAYOUTS
from archiver.db import PRIMARY, Context, ServerId, Session
from archiver.db.sql import Name, fingerprint, ident, load
from archiver.journal import installation
from archiver.periods import BEGINNING, END, Key, Span
from archiver.rollups.records import Rolled
from archiver.tables.model import Partition, Table, gaps


@dataclass(frozen=True)
class Place:
    """A table, on either server, through which every write to some rows of a partition goes."""

    server: ServerId
    relation: Name
    oid: int
    has_triggers: bool
    stamp: str
    notes: Mapping[int, int]  # by hour


@dataclass(frozen=True)
class Source:
    partition: Partition
    is_fallback: bool
    oid: int
    spans: Sequence[Span]  # the times that it answers for
    places: Sequence[Place] | None  # None while its rows are out of reach
    record: Rolled | None = None

    @property
    def key(self) -> dict[str, object]:
        """What finds its record, along with the parent."""
        bound = str(self.oid) if self.is_fallback else self.partition.bound
        return {"bound": bound, "is_fallback": self.is_fallback}

    @property
    def stamp(self) -> str:
        return stamp_of(self.places or ())

    @property
    def is_watched(self) -> bool:
        """Whether every late write since its record was made has been noted."""
        return self.record is not None and self.record.stamp == self.stamp

    def before(self, until: datetime) -> list[Span]:
        return [Span(s.start, min(s.end, until)) for s in self.spans if s.start < until]

    def hash_before(self, until: datetime) -> str:
        return fingerprint([(s.start.timestamp(), s.end.timestamp()) for s in self.before(until)])

    def rolled_until(self, covers: Collection[str]) -> datetime | None:
        """How far the rollups have what it had, in all of `covers`."""
        record = self.record
        if record is None or record.until is None or not record.covers.issuperset(covers):
            return None
        return record.until if record.spans == self.hash_before(record.until) else None

    def due_until(self, horizon: datetime, now: datetime) -> datetime | None:
        """How far it should be rolled up: to its end if that is past, else to the horizon."""
        ends = [
            s.end if s.end <= now else horizon
            for s in self.spans
            if s.start < horizon or s.end <= now
        ]
        if self.record and self.record.until:  # the clock may have been set back
            ends.append(self.record.until)
        return max(ends, default=None)

    @property
    def touched(self) -> set[int]:
        """The hours with late writes that have not been acted on."""
        hours: set[int] = set()
        for place in self.places or ():
            seen = self.record.seen if self.record and place.server is not PRIMARY else {}
            hours.update(hour for hour, _ in place.notes.items() ^ seen.items())
        return hours


def stamp_of(places: Iterable[Place]) -> str:
    return fingerprint(sorted((str(place.server), place.stamp) for place in places), length=16)


def look(session: Session, tables: Iterable[Name], schema: str) -> dict[Name, Place]:
    """The present state of those of the tables that exist. `schema` is ours on their server."""
    names = {table.quoted: table for table in tables}
    rows = session.rows(load("rollups/watched", schema=ident(schema), names=list(names)))
    return {
        names[row.name]: Place(
            session.server,
            names[row.name],
            row.oid,
            row.has_triggers,
            row.stamp,
            {int(hour): count for hour, count in row.notes.items()},
        )
        for row in rows
    }


def read_leaves(session: Session, table: Table) -> tuple[dict[str, int], dict[str, list[Name]]]:
    """By bound: the oid of each partition, and the local tables that have its rows."""
    oids, leaves = dict[str, int](), dict[str, list[Name]]()
    for row in session.rows(load("rollups/leaves", parent=table.name.quoted)):
        oids[row.bound] = row.top
        leaves.setdefault(row.bound, []).extend([Name(row.schema, row.name)] * row.is_local)
    return oids, leaves


def find(
    context: Context,
    table: Table,
    records: Sequence[Rolled],
    final: Sequence[Span],
    archives: Collection[str],
) -> Iterator[Source]:
    """A source for each partition of ours. Only the given archives are asked."""
    oids, leaves = read_leaves(context.primary, table)
    local = look(
        context.primary, (n for names in leaves.values() for n in names), installation.SCHEMA
    )
    remote = _on_archives(context, table, archives)
    by_bound = {record.bound: record for record in records}
    for partition in table.children:
        if partition.tier == "foreign" or partition.bound not in oids:
            continue
        taken = [*final, *_before_buckets(table.key)]
        if partition is table.default:
            taken += [other.span for other in (*table.partitions, *table.catch_alls)]
        found = [local.get(name) for name in leaves[partition.bound]]
        if partition.archived:
            found.append(remote.get(partition.archived.id))
        in_reach = partition.tier != "offline" and not partition.detaching and all(found)
        source = Source(
            partition,
            partition in table.fallbacks,
            oids[partition.bound],
            gaps(partition.span, taken),
            list(filter(None, found)) if in_reach else None,
        )
        yield (
            replace(source, record=by_bound.get(str(source.key["bound"])))
            if source.spans
            else source
        )


def _on_archives(context: Context, table: Table, archives: Collection[str]) -> dict[str, Place]:
    """By the id of each archived table, the table that takes its writes."""
    found: dict[str, Place] = {}
    for archive in table.archives.intersection(archives):
        namespace = installation.namespace(context)
        ids = {
            LAYOUTS[archived.layout].tables(Name(namespace, archived.name))[-1]: archived.id
            for partition in table.partitions
            if (archived := partition.archived) and archived.archive == archive
        }
        places = look(context.session(archive), ids, namespace)
        found |= {ids[name]: place for name, place in places.items()}
    return found


def _before_buckets(key: Key) -> Iterator[Span]:
    """The times so early that the start of their bucket might not fit in an integer key."""
    if key.is_integer and key.last_instant < END:
        zero = key.instant("0")
        yield Span(BEGINNING, zero - (key.last_instant - zero) + timedelta(days=32))
