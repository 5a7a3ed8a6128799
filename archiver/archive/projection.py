"""Reading stored rows as the columns of the table that they are being copied to."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from archiver.archive.following import StoredSchema
from archiver.catalog.definition import Column, Definition
from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, join, raw, sql, when
from archiver.errors import DamageError
from archiver.schema import ddl

# Rows from another server that are read with the stored ones: see `late_rows.gather`.
GATHERED = Name("pg_temp", "archiver_gathered")


@dataclass(frozen=True)
class Projection:
    """How to read the table `stored` as one with `columns`.

    The two mappings go by the names that the application uses. A column that is in neither is
    stored under that name.
    """

    stored: Definition
    columns: Sequence[Column]
    renamed: Mapping[str, str] = field(default_factory=dict)  # stored as it is, under this name
    computed: Mapping[str, Sql] = field(default_factory=dict)
    lacks_types: bool = False  # the server with the rows may not have the computed columns' types
    with_gathered: bool = False  # `rows` has those of GATHERED too

    @property
    def origins(self) -> list[Column] | None:
        """`columns`, each with the stored one as its `remote`; None if some are computed."""
        if self.computed:
            return None
        return [replace(c, remote=self.renamed.get(c.known_as, c.known_as)) for c in self.columns]

    @property
    def binary(self) -> bool:
        """Whether `rows` has exactly the types of `columns`, as a binary COPY needs."""
        return not any(map(self._as_portable, self.columns))

    @property
    def logged_columns(self) -> Sql:
        """Column definitions with which the target can read the text of a stored row."""
        wanted = {self.renamed.get(column.known_as, column.known_as) for column in self.columns}
        return join(
            ddl.typed(c)
            if c.name in wanted or c.is_built_in
            else sql("{} {}", ident(c.name), c.portable_type)
            for c in self.stored.columns
        )

    def rows(self, fraction: float = 1) -> Sql:
        """A FROM item with all stored rows, or a random fraction of them."""
        # A small sample comes from a tenth of the pages. With fewer, it would overstate how many
        # rows a series has wherever they lie together.
        pages = 0.1 if fraction < 0.05 and self.stored.kind != "v" else 1
        rows = self.over(
            sql(
                "{} {} {}",
                self.stored.name,
                when(pages < 1, "TABLESAMPLE SYSTEM ({})", pages * 100),
                when(fraction < 1, "WHERE random() < {}", fraction / pages),
            )
        )
        if not self.with_gathered:
            return rows
        both = "(SELECT * FROM {} UNION ALL SELECT * FROM {} {}) AS archiver_rows"
        return sql(both, rows, GATHERED, when(fraction < 1, "WHERE random() < {}", fraction))

    def over(self, rows: Sql, *extra: str) -> Sql:
        """A FROM item with `columns` and `extra`, over one with the stored columns."""
        kept = [ident(name) for name in extra]
        # New generated columns come in a second step, because they are made of the others.
        later = [c for c in self.columns if c.generated and c.known_as in self.computed]
        rows = _select([*(self._value(c) for c in self.columns if c not in later), *kept], rows)
        rows = _select([raw("*"), *map(self._value, later)], rows) if later else rows
        names = [sql("{} AS {}", ident(c.known_as), ident(c.name)) for c in self.columns]
        return _select([*names, *kept], rows)

    def _as_portable(self, column: Column) -> bool:
        return self.lacks_types and column.known_as in self.computed and not column.is_built_in

    def _value(self, column: Column) -> Sql:
        name = column.known_as
        if (value := self.computed.get(name)) is None:
            value = ident(self.renamed.get(name, name))
        elif self._as_portable(column):
            value = sql("({})::{}", value, column.portable_type)
        else:
            # A stored type may be one that has been renamed since; text leads to the new one.
            through = when(not column.is_built_in, "::{}", column.portable_type)
            value = sql("({}){}::{}", value, through, join([raw(column.type), column.collate], " "))
        return sql("{} AS {}", value, ident(name))


def aliased(table: Name, columns: Iterable[Column]) -> Sql:
    """A FROM item that has each column's `remote` under the column's name."""
    values = (sql("{} AS {}", ident(c.remote or c.name), ident(c.name)) for c in columns)
    return _select(values, sql("{}", table))


def _select(values: Iterable[Sql], rows: Sql) -> Sql:
    return sql("(SELECT {} FROM {}) AS archiver_rows", join(values), rows)


def from_archive(
    archive: Session, stored: Definition, schema: StoredSchema, columns: Sequence[Column]
) -> Projection:
    """Read an archived table with the changes that are waiting for a rewrite."""
    renamed, computed, routines = {}, {}, ident(stored.name.schema)
    for column in columns:
        name = column.known_as
        entry = schema.columns[name]
        steps = [step for step in entry["steps"] if step["kind"] != "generate"]
        if column.generated and entry["steps"]:
            computed[name] = raw(column.generated)
            continue
        if "initial" in entry:
            storage = entry["storage"]
            query = sql(
                "SELECT {}.built_in_type({}, {})", routines, storage["base"], storage["typmod"]
            )
            value = sql("{}::{}", entry["initial"], raw(archive.value(query)))
        elif entry["stored"] not in stored.names:
            raise DamageError(
                f"{stored.name} on the archive has lost its column {entry['stored']}",
                hint="give the column its name back, or restore the archive from a backup",
            )
        else:
            old, value = stored.column(entry["stored"]), ident(entry["stored"])
            if not steps and (old.type, old.collation) == (column.type, column.collation):
                renamed[name] = old.name
                continue
        query = sql("SELECT {}.converted({}, {})", routines, value.as_string(), json.dumps(steps))
        computed[name] = raw(archive.value(query))
    return Projection(stored, columns, renamed, computed)
