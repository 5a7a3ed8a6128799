"""The rows layout: one sorted table with a BRIN index, and any that `keep_indexes` asks for."""

from dataclasses import replace

from archiver.archive.layouts import brin, keys
from archiver.archive.layouts.archived import ArchivedLayout
from archiver.archive.layouts.indexes import ReadIndexes
from archiver.catalog.definition import Index
from archiver.db import Session
from archiver.db.sql import Sql, ident, idents, join, raw, sql
from archiver.schema import ddl

# NULL, which takes no space, in the rows that were loaded in bulk; true in later ones.
LATE = "archiver_late"


class Rows(ArchivedLayout):
    name = "rows"

    def create(self, session: Session) -> None:
        self.create_row_table(session, self.relation)
        self.register(session)

    def index(self, session: Session) -> None:
        table = self.relation
        series = tuple(brin.summarizable(session, table, self.spec.series))
        wanted = ReadIndexes(table, series, self.spec.key.column, self.spec.kept)
        for name in wanted.names:
            session.execute(ddl.build_index(table, wanted.definition(session, name), name))

    def _keys(self, *, light: bool) -> dict[str, Index]:
        """By the name of its index. A light key has a btree over the late rows alone."""
        named = {self.relation.plus(f"_key{n}").name: k for n, k in enumerate(self.spec.keys)}
        return {name: k for name, k in named.items() if keys.can_look_up(self.spec, k) == light}

    def add_keys(self, session: Session) -> None:
        table, late = self.relation, ident(LATE)
        for name, key in self._keys(light=False).items():
            # As a bare index, a primary key does not stop a migration dropping a NOT NULL.
            constraint = key.constraint if key.is_exclusion or not key.plain else None
            full = replace(
                key.unnamed(), constraint=constraint, tablespace=None, replica_identity=False
            )
            create = ddl.create_index(table, full, name)
            session.run(*self.renames(table, back=True), *create, *self.renames(table))
        if light := self._keys(light=True):
            session.execute(ddl.alter(table, "ADD COLUMN {} boolean", late))
        for name, key in light.items():
            index = "CREATE UNIQUE INDEX {} ON {} ({}) WHERE {}"
            session.execute(sql(index, ident(name), table, idents(key.columns), late))

    def write_function(self) -> Sql | None:
        """Searches the rows that were loaded in bulk for each light key, through BRIN."""
        if not (light := self._keys(light=True)):
            return None
        bulk_rows = sql("(SELECT * FROM {} WHERE {} IS NULL) AS t", self.relation, ident(LATE))
        guards = (keys.guard(self.spec, key, name, bulk_rows) for name, key in light.items())
        columns = sorted({column for key in light.values() for column in key.columns})
        # A row that changes one of its keys leaves the bulk, and takes its other keys along.
        mark = sql(
            "IF TG_OP = 'INSERT' OR ROW({}) IS DISTINCT FROM ROW({}) THEN new.{} := true; END IF;",
            idents(columns, "new"),
            idents(columns, "old"),
            ident(LATE),
        )
        replayed = sql("IF TG_OP = 'INSERT' AND new.{} THEN RETURN new; END IF;", ident(LATE))
        return join([raw("BEGIN"), replayed, *guards, mark, raw("RETURN new; END")], "\n")

    def insert(self) -> Sql:
        """A row that comes marked as late is not searched for. The link never sets that column."""
        return self._insert(self.relation, raw("true"), LATE if self._keys(light=True) else None)
