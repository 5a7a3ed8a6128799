"""Finding the archived tables again, for a primary that was restored to before they were rewritten.

A compaction, or a move to another archive, makes a new table and drops the old one. A primary from
before that knows only the old one. The archive knows whose rows each table holds.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from archiver.actions.outage import BringOnline, TakeOffline
from archiver.archive import id_limits, repoint, verify
from archiver.archive.following import StoredSchema, follow
from archiver.archive.inventory import InventoryItem, inventory
from archiver.catalog.digest import Digest
from archiver.db import Context, Purpose, UnreachableError
from archiver.db.locks import claiming_table, giving_way
from archiver.db.sql import Name, ident, load, sql
from archiver.errors import ArchiverError
from archiver.journal import installation, origin, store
from archiver.journal.records import ArchivedTable, Location
from archiver.report import plural
from archiver.tables.model import ConfiguredTable, Partition, Table
from archiver.tables.observe import observe

Inventories = dict[str, dict[str, InventoryItem]]


@dataclass(frozen=True)
class Successor:
    """A table that has been live in a partition's place, and that this primary does not know."""

    archive: str
    relation: Name
    item: InventoryItem

    def __str__(self) -> str:
        item = self.item
        written = f"last written {item.last_write:%Y-%m-%d %H:%M} UTC" if item.last_write else ""
        return (
            f"{item.name} on archive {self.archive} ({item.layout}, {written or 'never written'})"
        )


def relink_all(
    context: Context, tables: Iterable[ConfiguredTable], chosen: Collection[str], *, dry_run: bool
) -> None:
    """Relink each partition whose table has been replaced. `chosen` names those to prefer.

    One that cannot be relinked holds up no other; the last such error is raised.
    """
    if installation.version(context.primary, installation.SCHEMA) < installation.VERSION:
        return
    namespace = installation.namespace(context)
    inventories = dict(_inventories(context, namespace))
    if unknown := set(chosen).difference(*inventories.values()):
        raise ArchiverError(
            f"no archive has a table {min(unknown)}", hint="give --relink a name that `check` shows"
        )
    failures = []
    for found in (found for found in tables if found.kind == "p"):
        table = observe(context, found)
        for partition in table.partitions:
            try:
                if new := _find(context, table, partition, inventories, namespace, chosen):
                    with claiming_table(context, found.name, found.oid):
                        report = _relink(context, table, partition, new, dry_run=dry_run)
                    context.report.result(f"-- {report}".replace("\n", " ") if dry_run else report)
            except UnreachableError:
                raise
            except ArchiverError as error:
                failures.append(error)
    for failure in failures[:-1]:
        context.report.error(failure)
    if failures:
        raise failures[-1]


def _inventories(
    context: Context, namespace: str
) -> Iterator[tuple[str, dict[str, InventoryItem]]]:
    """Those of the archives that are up, and set up. A dry run has adopted none of them yet."""
    for archive in context.config.archives:
        session = context.session(archive)
        with suppress(UnreachableError):
            if installation.version(session, namespace) == installation.VERSION:
                yield archive, inventory(session, namespace)


def _find(
    context: Context,
    table: Table,
    partition: Partition,
    inventories: Inventories,
    namespace: str,
    chosen: Collection[str],
) -> Successor | None:
    """The table that has replaced a partition's own, if one has. Raises rather than guess."""
    archived, label = partition.archived, table.label(partition.span)
    if archived is None or archived.archive not in inventories:
        return None
    own = inventories[archived.archive].get(archived.name)
    if own and own.exists and not _is_retired(context, archived, namespace):
        return None
    known = context.primary.column(load("setup/known_tables"))
    candidates = [
        Successor(archive, Name(namespace, item.name), item)
        for archive, items in inventories.items()
        for item in items.values()
        if (item.parent, item.bound) == (table.name.quoted, archived.bound)
        and item.exists
        and item.was_live
        and item.name not in known
    ]
    candidates = [c for c in candidates if c.item.name in chosen] or candidates
    if not candidates:
        context.report.warning(
            f"{label}: {archived.name} is no longer live on archive {archived.archive}, and no"
            " table has taken its place; restore the archive from a backup, or the primary from a"
            " later one"
        )
        return None
    if len(candidates) > 1:
        raise ArchiverError(
            f"cannot relink {label}: {len(candidates)} tables have taken the place of its own",
            detail="\n".join(sorted(map(str, candidates))),
            hint="compare them, and name the right one with `archiver init --adopt --relink NAME`",
        )
    return candidates[0]


def _is_retired(context: Context, archived: ArchivedTable, namespace: str) -> bool:
    """Whether a table is only what keep_source has kept: the link may no longer write to it."""
    role = origin.link_role(namespace, archived.archive)
    relation = archived.location(namespace).relation
    query = sql("SELECT NOT has_table_privilege({}, {}, 'INSERT')", role, relation.quoted)
    return bool(context.session(archived.archive).value(query))


def _relink(
    context: Context, table: Table, partition: Partition, new: Successor, *, dry_run: bool
) -> str:
    """Make a partition lead to its successor. Returns a report that says what differs."""
    old, label = partition.archived, table.label(partition.span)
    assert old is not None
    is_live = partition.tier == "archived"
    # Another range of ids needs another container, and may have taken in the rows of a local part.
    remakes = is_live and bool(
        partition.parts or id_limits.read(context.session(new.archive), new.relation)
    )
    if remakes:
        TakeOffline(table, partition.span).check(context, table)
    elif is_live:
        repoint.check(context, table, partition)
    schema, differences = _schema(context, table, partition, new)
    present, digest = _digests(context, new)
    if new.item.layout != old.layout:
        differences.append(f"its layout is {new.item.layout}")
    report = (
        f"{label} to {new.item.name} on archive {new.archive}: it has"
        f" {plural(present.rows, 'row')}, and {old.name} had {old.rows:,} when it was made"
    ) + "".join(f"; {difference}" for difference in differences)
    if dry_run:
        return f"would relink {report}"
    record = store.COPIES.update(
        {"id": old.id},
        archive=new.archive,
        name=new.item.name,
        layout=new.item.layout,
        shape="",
        stored=schema.state,
        rows=digest.rows,
        checksum=digest.checksum,
        writes=new.item.writes,
        last_write=new.item.last_write,
        apparent_bytes=None,
        disk_bytes=None,
    )
    if not is_live:  # `online` does the rest
        context.primary.execute(record)
        return f"relinked {report}"
    if remakes:
        TakeOffline(table, partition.span).execute(context, table)
        context.primary.execute(record)
        table = observe(context, table.configured)
        BringOnline(table, partition.span).execute(context, table)
    else:
        mapping = sql("CALL archiver.map_columns({}, {}, true)", partition.name.quoted, schema.json)
        location = Location(new.archive, new.relation, new.item.layout)
        repoint.repoint(context, table, partition, location, record, mapping)
    relinked = observe(context, table.configured).at(partition.span)
    assert relinked.archived is not None
    follow(context, table.name, relinked.foreign_table, relinked.archived)
    return f"relinked {report}"


def _digests(context: Context, new: Successor) -> tuple[Digest, Digest]:
    """That of its rows, and that from before its logged writes, which the primary has lost."""
    session = context.session(new.archive, Purpose.READER)
    with giving_way(context, session), session.transaction(one_snapshot=True):
        present, written = verify.digests(session, new.relation)
    return present, present - written


def _schema(
    context: Context, table: Table, partition: Partition, new: Successor
) -> tuple[StoredSchema, list[str]]:
    """How the successor stores the parent's columns, and the migrations that it has had since."""
    query = load("setup/stored_columns", schema=ident(new.relation.schema), tag=new.item.name)
    theirs = {row.stored: row for row in context.session(new.archive).rows(query)}
    # Its rows may break a constraint that was dropped in the meantime.
    schema = StoredSchema.new(context.primary, table.name, partition.name).validated_only([])
    differences = []
    for id_, entry in schema.state["columns"].items():
        ours = entry["definition"]
        found = next(_matching(theirs, id_, ours["name"]), None)
        if found is None or (ours["built_in"] and found.type != ours["type"]):
            raise ArchiverError(
                f"cannot relink {table.label(partition.span)}: {new.item.name} has "
                + (f"{ours['name']} as {found.type}" if found else f"no column {ours['name']}"),
                detail="It has followed a migration that this primary has lost.",
                hint="restore the primary from a later backup; or run `archiver offline`, repeat"
                " that migration, run this again, and then `archiver online`",
            )
        entry["stored"] = theirs.pop(found.stored).stored
        if found.name != ours["name"]:
            differences.append(f"{ours['name']} had been renamed to {found.name}")
    lost = "its column {}, which this primary lacks, is hidden, and the next rewrite drops it"
    return schema, differences + [lost.format(row.name) for row in theirs.values()]


def _matching(theirs: dict[str, Any], id_: str, name: str) -> Iterator[Any]:
    """A stored name begins with the column's id, or in a table of format 1 is the column's name."""
    return (
        row
        for stored, row in theirs.items()
        if stored.startswith(f"archiver_{id_}_") or stored == name
    )
