"""Reading exported rows with the columns that a table has now. No value is ever guessed."""

from dataclasses import dataclass

from archiver.catalog.definition import Column
from archiver.db import Context
from archiver.db.sql import Sql, ident, load, sql
from archiver.export.manifest import ExportedColumn, Manifest
from archiver.journal import installation
from archiver.schema import ddl
from archiver.tables.model import Table


@dataclass(frozen=True)
class Reshaping:
    """How the columns of a table come from those of an export."""

    stored: dict[str, ExportedColumn]  # by the present name
    initial: dict[str, str | None]  # for those that were added later: what old rows were given
    surplus: list[str]  # exported columns that the table is not known to have dropped

    @classmethod
    def of(cls, context: Context, table: Table, manifest: Manifest) -> "Reshaping":
        """Only the table that was exported remembers its renames. Any other goes by the names."""
        if not is_export_of(context, table, manifest):
            present = table.parent.names
            stored = {c.name: c for c in manifest.columns if c.name in present}
            return cls(stored, {}, [c.name for c in manifest.columns if c.name not in present])
        names = {id_: name for name, id_ in table.column_names.numbers.items()}
        stored = {names[c.id]: c for c in manifest.columns if c.id in names}
        known = context.primary.rows(load("trash/initial_values", parent=table.name.quoted))
        return cls(stored, {name: value for name, value in known if name not in stored}, [])

    def has(self, column: Column) -> bool:
        return column.name in self.stored or column.name in self.initial

    def is_retyped(self, column: Column) -> bool:
        return column.name in self.stored and self.stored[column.name].type != column.type

    def value(self, column: Column) -> Sql:
        """The entry of a select list over the exported columns."""
        name = column.name
        old = (
            ident(self.stored[name].name) if name in self.stored else sql("{}", self.initial[name])
        )
        return ddl.cast_as(column, old)


def is_export_of(context: Context, table: Table, manifest: Manifest) -> bool:
    """Whether this very table was exported, whatever it was called then."""
    origin = manifest.origin
    return (origin.installation, origin.table) == (
        installation.namespace(context),
        table.parent.oid,
    )
