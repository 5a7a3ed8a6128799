"""The rows layout: one sorted table with a BRIN index."""

from dataclasses import replace

from archiver.archive.layouts import keys
from archiver.archive.layouts.base import Layout
from archiver.catalog.definition import Index
from archiver.db import Session
from archiver.db.sql import Sql, ident, idents, raw, sql
from archiver.schema import ddl

# NULL, which takes no space, in the rows that were loaded in bulk; true in later ones.
LATE = "archiver_late"


class Rows(Layout):
    def create(self, session: Session) -> None:
        self.create_row_table(session, self.relation)
        self.add_checks(session, self.relation, valid=True)

    def index(self, session: Session) -> None:
        brin = self.brin(session)
        session.execute(ddl.build_index(self.relation, brin, self.relation.plus("_brin").name))

    def open_for_writes(self, session: Session) -> None:
        self.add_checks(session, self.relation, valid=False)
        named = {self.relation.plus(f"_key{n}").name: key for n, key in enumerate(self.spec.keys)}
        light = {n: key for n, key in named.items() if keys.can_look_up(self.spec, key)}
        with session.transaction():
            for name in named.keys() - light.keys():
                full = replace(named[name].unnamed(), tablespace=None, replica_identity=False)
                session.run(*ddl.create_index(self.relation, full, name))
            if light:
                session.run(*self._light_keys(light))

    def _light_keys(self, light: dict[str, Index]) -> list[Sql]:
        """A btree over the late rows alone, and a trigger that searches the others through BRIN."""
        table, late, function = self.relation, ident(LATE), self.relation.plus("_write")
        bulk_rows = sql("(SELECT * FROM {} WHERE {} IS NULL) AS t", table, late)
        key_columns = sorted({column for key in light.values() for column in key.columns})
        # A row that changes one of its keys leaves the bulk, and takes its other keys along.
        mark = sql(
            "IF TG_OP = 'INSERT' OR ROW({}) IS DISTINCT FROM ROW({}) THEN new.{} := true; END IF;",
            idents(key_columns, "new"),
            idents(key_columns, "old"),
            late,
        )
        guards = (keys.guard(key, key.name or name, bulk_rows) for name, key in light.items())
        return [
            ddl.alter(table, "ADD COLUMN {} boolean", late),
            *(
                sql(
                    "CREATE UNIQUE INDEX {name} ON {table} ({columns}) WHERE {late}",
                    name=ident(name),
                    table=table,
                    columns=idents(key.columns),
                    late=late,
                )
                for name, key in light.items()
            ),
            keys.trigger_function(function, raw("BEGIN"), *guards, mark, raw("RETURN new; END")),
            sql(
                "CREATE TRIGGER archiver_keys BEFORE INSERT OR UPDATE ON {}"
                " FOR EACH ROW EXECUTE FUNCTION {}()",
                table,
                function,
            ),
        ]
