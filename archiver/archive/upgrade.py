"""Bringing the archived tables of format 1 into the present one, in place and without a scan.

Format 1 stored each column under the application's name, logged the text of late rows, and had
triggers that could not follow a migration. Its digests stay valid.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

from psycopg import errors

from archiver.archive import link
from archiver.archive.following import StoredSchema, follow, track
from archiver.archive.layouts.archived import ArchivedLayout, Owner
from archiver.archive.layouts.base import TableSpec
from archiver.archive.layouts.columnar import Columnar
from archiver.archive.layouts.registry import LAYOUTS
from archiver.archive.layouts.rows import LATE
from archiver.archive.layouts.ticks import Ticks
from archiver.catalog.definition import describe
from archiver.catalog.digest import row_hash
from archiver.db import Context, DatabaseError, Purpose, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Name, ident, load, raw, sql
from archiver.errors import ArchiverError
from archiver.journal import installation, store
from archiver.journal.log import Log
from archiver.periods import Epoch, Key
from archiver.report import plural
from archiver.tables.model import Bounds
from archiver.tables.observe import column_names

_PENDING = "SELECT DISTINCT archive FROM archiver.copies WHERE stored IS NULL"


def upgrade_reachable(context: Context) -> None:
    """Upgrade the archives that need it. Work on one that cannot be opened will say why."""
    for archive in context.primary.column(_PENDING):
        try:
            installation.open_archive(context, archive)
        except ArchiverError:
            continue
        upgrade_archive(context, archive)


def upgrade_archive(context: Context, archive: str) -> None:
    """Upgrade every table of an open archive that needs it. It can be interrupted and repeated."""
    primary, session = context.primary, context.session(archive)
    namespace = installation.namespace(context)
    role = installation.link_role(namespace, archive)
    ours = {row.name: row for row in primary.rows(load("archive/format_1_copies", archive=archive))}
    query = load(
        "archive/format_1_tables", schema=ident(namespace), namespace=namespace, ours=list(ours)
    )
    if not (tables := session.rows(query)):
        return
    if installation.is_standby(primary):
        raise ArchiverError(
            f"the tables on archive {archive} are in an earlier format",
            hint="run `archiver status` against the primary's leader, which upgrades them",
        )
    context.report.step(f"upgrading {plural(len(tables), 'table')} on archive {archive}")
    for found in tables:
        old = _Old(context, archive, Name(namespace, found.name), found, Owner(found.parent, role))
        if found.name in ours:
            _upgrade_partition(context, old, ours[found.name])
        else:  # a kept source or an orphan keeps its names
            with session.transaction():
                old.convert(session, {name: name for name in old.columns})
    session.execute(sql("VACUUM {}", Name(namespace, "log")))


class _Old:
    """A table of format 1, with the layout that would have built it."""

    def __init__(
        self, context: Context, archive: str, relation: Name, found: Any, owner: Owner
    ) -> None:
        session, self._kind = context.session(archive), LAYOUTS[found.layout]
        self.archive, self.relation, self._owner = archive, relation, owner
        self._source: str = found.source or ""
        self.definition = describe(session, self._kind.tables(relation)[-1])
        # If only the primary's half is missing, the archive's columns have their new names already.
        self._renamed: dict[str, str] = found.renamed or {}
        self.columns = {
            self._renamed.get(c.name, c.name): c for c in self.definition.columns if c.name != LATE
        }
        if not self._renamed:
            self._spec = self._read_spec(session, found)
            self._edges = self._read_edges(session)
            before = self._layout(self._spec)
            if isinstance(before, Columnar):
                before.create_packed_view(session)
            self._hash_logged_rows(session)  # nearly all of them, before any lock is taken

    def _read_spec(self, session: Session, found: Any) -> TableSpec:
        light = [
            replace(index, plain=True)
            for index in sorted(self.definition.indexes, key=lambda index: index.name or "")
            if index.unique and (self._kind is Columnar or index.text.endswith(f"WHERE {LATE}"))
        ]
        names = re.findall(r"DETAIL = .*\s+CONSTRAINT = +'(.*)';", self._source)
        keys = tuple(
            replace(key, name=name)
            for key, name in zip(light, [*names, *[None] * len(light)], strict=False)
        )
        like = replace(
            self.definition, bound=found.bound, columns=tuple(self.columns.values()), indexes=keys
        )
        bounds, series = Bounds.parse(found.bound), found.series or ()
        # The unit of an epoch matters here only for the width of the stored ticks.
        keys_by_epoch = [Key(found.time, like.column(found.time).base, e) for e in get_args(Epoch)]
        key = next(
            (k for k in keys_by_epoch if Ticks(k, bounds).type == raw(found.ticks or "")),
            keys_by_epoch[0],
        )
        return TableSpec(self.relation, like, key, bounds, (*series, found.time))

    def _layout(self, spec: TableSpec) -> ArchivedLayout:
        layout = self._kind(spec, self._owner)
        if isinstance(layout, Columnar):
            layout.edges = self._edges
        return layout

    def _read_edges(self, session: Session) -> list[str]:
        """Those of a columnar table's buckets. Its write function has them, in ticks."""
        found = re.search(r"width_bucket\(.*?, +'(\{[\d,]+\})'", self._source, re.DOTALL)
        if not found:
            return []
        ticks = Ticks(self._spec.key, self._spec.bounds)
        times = ticks.time(sql("unnest({}::{}[])", found[1], ticks.type))
        return session.column(sql("SELECT {}::text", times))

    def _hash_logged_rows(self, session: Session) -> None:
        parts = {"schema": ident(self.relation.schema), "tag": self.relation.name}
        hashed = row_hash(self._spec.like.columns)
        try:
            with session.transaction():
                session.execute(
                    load("archive/hash_logged_rows", type=self.relation, hash=hashed, **parts)
                )
        except DatabaseError as error:
            if not error.is_a(errors.DataError):
                raise
            # The table was altered by hand. `verify` goes on saying so.
            session.execute(Log(self.relation.schema, self.relation.name).discard())

    def convert(self, session: Session, names: Mapping[str, str]) -> None:
        """Within the caller's transaction, rename the columns and replace the triggers."""
        if self._renamed:
            return
        layout = self._layout(self._spec.stored_as(names))
        relations = layout.tables(self.relation)
        if isinstance(layout, Columnar):
            relations += [layout.packed, self.relation]
        session.execute(sql("LOCK {}", self.relation))
        self._hash_logged_rows(session)
        session.run(
            sql("DROP FUNCTION IF EXISTS {} CASCADE", self.relation.plus("_write")),
            *(rename for relation in relations for rename in layout.renames(relation)),
        )
        layout.register(session)
        layout.build(session)


def _upgrade_partition(context: Context, old: _Old, row: Any) -> None:
    """The names change on both servers at once, while the foreign table is locked."""
    primary, parent = context.primary, Name(*row.parent)
    foreign = Name(*row.foreign_table) if row.foreign_table else None
    [archived] = store.COPIES.read(primary, id=row.id)
    primary.execute(track(parent))
    if foreign:
        origins = {column.name: column.remote for column in describe(primary, foreign).columns}
    else:
        parked = store.saved_definition(primary, archived, "parked")
        now = parked.names.now(column_names(primary, parent))
        origins = {now[c.name] or "": c.remote for c in parked.definition.columns}
    schema = _schema(primary, parent, foreign or parent, origins, old)
    names = {name: f"archiver_0_{n}" for n, name in enumerate(old.columns)}  # the dropped ones
    names |= {
        o: schema.names[n] for n, o in origins.items() if o in old.columns and n in schema.names
    }
    writer = context.session(old.archive, Purpose.WRITER)

    def switch(session: Session) -> None:
        session.execute(store.COPIES.update({"id": archived.id}, stored=schema.state, shape=""))
        if foreign:
            session.execute(
                sql("CALL archiver.map_columns({}, {}, true)", foreign.quoted, schema.json)
            )
            session.execute(link.guard_unfollowed(foreign, archived.name))
        with writer.transaction():
            writer.execute("SET LOCAL lock_timeout = 100")
            old.convert(writer, names)
            session.execute("SELECT")  # the archive commits only while our lock still holds

    with_locks(context, f"upgrading {old.relation}", [foreign or parent], switch)
    if foreign:
        with suppress(DatabaseError):  # what is refused is left to `sync`, which says why
            follow(context, parent, foreign, archived, validate=False)


def _schema(
    primary: Session, parent: Name, relation: Name, origins: Mapping[str, str | None], old: _Old
) -> StoredSchema:
    """The state of an old table, with the migrations that no `sync` had carried to it."""
    schema, present = StoredSchema.new(primary, parent, relation), describe(primary, parent)
    checks = {check.name: check.text for check in old.definition.checks if check.valid}
    stored = {name: old.columns[o] for name, o in origins.items() if o in old.columns}
    for id_, entry in list(schema.state["columns"].items()):
        column = present.column(entry["definition"]["name"])
        if (was := stored.get(column.name)) is None:
            del schema.state["columns"][id_]
        elif was.is_built_in and (was.type, was.collation) != (column.type, column.collation):
            unknown = {"typmod": -1, "category": "U", "oids": {}, "collation": was.collation}
            entry["definition"] |= unknown | {"type": "", "base": was.base}
    met = [
        rule["key"]
        for rule in schema.state["rules"]
        if rule["condition"] in checks.get(rule["name"], "")
        or (rule["oid"] is None and rule["name"] in stored and stored[rule["name"]].not_null)
    ]
    # Format 1 converted timestamps in the server's own zone.
    zone = "(SELECT reset_val FROM pg_settings WHERE name = 'TimeZone')"
    query = "SELECT archiver.noted({}, {}, {}, " + zone + ")"
    state = schema.validated_only(met).json
    return StoredSchema(primary.value(sql(query, state, parent.quoted, relation.quoted)))
