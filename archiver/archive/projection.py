"""Reading stored rows as the parent's columns are today."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from archiver.archive.layouts.rows import LATE
from archiver.catalog.definition import Column, Definition
from archiver.db import Session
from archiver.db.sql import Sql, ident, join, load, raw, sql, when
from archiver.errors import ArchiverError
from archiver.tables.model import Table


def data_columns(stored: Definition) -> tuple[Column, ...]:
    return tuple(column for column in stored.columns if column.name != LATE)


@dataclass(frozen=True)
class Projection:
    """How to read a stored table as one with `columns`."""

    stored: Definition
    columns: Sequence[Column]
    changed: Mapping[str, Sql]  # the columns that are not simply stored under their name

    @property
    def is_plain(self) -> bool:
        return not self.changed and len(self.columns) == len(data_columns(self.stored))

    def over(self, rows: Sql, *extra: str) -> Sql:
        """A FROM item with the wanted columns, over one with the stored columns."""
        # New generated columns come in a second step, because they are made of the others.
        later = [c.name for c in self.columns if c.generated and c.name in self.changed]
        first = [name for name in (*(c.name for c in self.columns), *extra) if name not in later]
        rows = _select(map(self._value, first), rows)
        return _select([raw("*"), *map(self._value, later)], rows) if later else rows

    def _value(self, name: str) -> Sql:
        return sql("{} AS {}", self.changed.get(name, ident(name)), ident(name))

    def rows(self, fraction: float = 1) -> Sql:
        """All stored rows, or a random fraction of them."""
        sample = (
            "WHERE random() < {f}"
            if self.stored.kind == "v"
            else "TABLESAMPLE BERNOULLI ({f} * 100)"
        )
        clause = when(fraction < 1, sample, f=fraction)
        return self.over(sql("{} {}", self.stored.name, clause))


def _select(values: Iterable[Sql], rows: Sql) -> Sql:
    return sql("(SELECT {} FROM {}) AS archiver_rows", join(values), rows)


def from_archive(
    primary: Session, table: Table, columns: Sequence[Column], stored: Definition
) -> Projection:
    """Follow the parent's migrations. `columns` are the foreign table's.

    Each of those names its stored column in an option, which a rename leaves alone and an added
    column lacks. So a rename is never taken for a drop, nor a new column for an old one.
    """
    changed = {}
    for column in columns:
        if column.remote is None:
            value = raw(column.generated) if column.generated else _initial(primary, table, column)
        elif column.remote not in stored.names:
            raise ArchiverError(
                f"{stored.name} on the archive has lost its column {column.remote}",
                hint="give the column its name back, or restore the archive from a backup",
            )
        else:
            old = stored.column(column.remote)
            if (old.name, old.type, old.collation) == (column.name, column.type, column.collation):
                continue
            # A generated column is computed afresh, since what it is made of may have changed too.
            value = raw(column.generated) if column.generated else ident(old.name)
            if {old.base, column.base} == {"timestamp", "timestamptz"} and not column.generated:
                # As the application's ALTER TABLE did, rather than in our sessions' UTC.
                value = sql("{} AT TIME ZONE {}", value, table.configured.server_zone)
        value = _guarded(value, column)
        changed[column.name] = sql("({})::{} {}", value, raw(column.type), column.collate)
    return Projection(stored, columns, changed)


def _guarded(value: Sql, column: Column) -> Sql:
    """An explicit cast cuts a string that is too long. ALTER TABLE fails instead, and so do we."""
    limit = column.type.partition("(")[2].rstrip(")")
    if column.base in ("varchar", "bpchar") and limit.isdigit():
        coerce = raw(f"pg_catalog.{column.base}")
        return sql(
            "{coerce}(({value})::text::{coerce}, {n}, false)",
            coerce=coerce,
            value=value,
            n=int(limit) + 4,
        )
    return value


def _initial(primary: Session, table: Table, column: Column) -> Sql:
    """What ADD COLUMN put into the rows that existed."""
    found = primary.row(load("archive/added_column", parent=table.name.quoted, column=column.name))
    default = table.parent.column(column.name).default
    if found.remembered:
        return sql("{}", found.value)
    if found.volatile:
        raise ArchiverError(
            f"the new column {column.name} of {table.name} needs a different value in every row",
            detail="Such values cannot be proven, so archived rows cannot be given them.",
            hint="drop the column's default or identity and its NOT NULL, run `archiver sync`,"
            " then put the default back",
        )
    if default is None or found.added_bare:
        return raw("NULL")
    return sql("{}", primary.value(sql("SELECT ({})::text", raw(default))))
