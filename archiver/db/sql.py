"""The one way to build SQL. A Python value becomes a literal unless it is marked otherwise."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from psycopg.sql import SQL, Composed, Identifier

Sql = SQL | Composed
SQL_FILES = files("archiver") / "sql"
MAX_NAME_BYTES = 63


@dataclass(frozen=True)
class Name:
    """A schema-qualified name."""

    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def quoted(self) -> str:
        """The name as text that casts to regclass."""
        return Identifier(self.schema, self.name).as_string()

    def plus(self, suffix: str) -> "Name":
        return Name(self.schema, derived(self.name, suffix))


def sql(template: str, /, *parts: object, **named: object) -> Sql:
    """Fill each {} or {name}: a Name is an identifier, Sql stays itself, the rest are literals."""
    return SQL(template).format(*map(_part, parts), **{k: _part(v) for k, v in named.items()})


def _part(value: object) -> object:
    return Identifier(value.schema, value.name) if isinstance(value, Name) else value


def load(path: str, /, **parts: object) -> Sql:
    """`sql`, with the template from a file in sql/."""
    return sql(_read(path), **parts)


@cache
def _read(path: str) -> str:
    return (SQL_FILES / f"{path}.sql").read_text()


def ident(*names: str) -> Sql:
    return Composed([Identifier(*names)])


def raw(text: str) -> Sql:
    """Text that is SQL already: a keyword of ours, or a definition that PostgreSQL printed."""
    return SQL(text)


def join(parts: Iterable[Sql], separator: str = ", ") -> Sql:
    return SQL(separator).join(parts)


def idents(names: Iterable[str], *qualifier: str) -> Sql:
    return join(ident(*qualifier, name) for name in names)


def when(condition: object, template: str, /, *parts: object, **named: object) -> Sql:
    """An optional clause."""
    return sql(template, *parts, **named) if condition else raw("")


def all_of(conditions: Iterable[Sql]) -> Sql:
    return join(list(conditions) or [raw("true")], " AND ")


def fingerprint(*things: object, length: int = 8) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:length]


def derived(base: str, suffix: str, limit: int = MAX_NAME_BYTES) -> str:
    """`base + suffix`; a hash of the base keeps it distinct where the base must be cut."""
    if len((base + suffix).encode()) <= limit:
        return base + suffix
    suffix = f"_{fingerprint(base)}{suffix}"
    return base.encode()[: limit - len(suffix.encode())].decode(errors="ignore") + suffix
