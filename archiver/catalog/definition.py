"""The definition of one relation, as read from the catalog."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, load, raw, sql
from archiver.errors import DisturbedError

T = TypeVar("T")

CLUSTERED_MARK = "archiver: this partition is clustered"

_ID_GENERATOR = re.compile(r"\b(nextval|gen_random_uuid|uuid_generate_v[147]\w*|uuidv[47])\(")


def portable_type(base: str) -> Sql:
    """For a column's `base`, a type that every server has, in which values have the same text."""
    return raw("text") if base in ("enum", "other") else ident("pg_catalog", base)


@dataclass(frozen=True)
class Column:
    name: str
    number: int
    type: str  # as SQL
    base: str  # the built-in type behind it, such as int8; else "enum" or "other"
    length: int  # in bytes; negative if it varies
    is_array: bool
    collation: str | None  # as SQL, if it is not the type's own
    deterministic: bool
    not_null: bool
    not_null_name: str | None
    default: str | None
    generated: str | None
    identity: str
    storage: str | None
    compression: str | None
    statistics: int | None
    options: tuple[str, ...]
    comment: str | None
    remote: str | None  # on a foreign table of ours, the column that it reads on the archive
    virtual: bool = False  # generated, and not stored
    label: str | None = None  # on an archive, what the application calls it

    @property
    def known_as(self) -> str:
        """The name that the application uses."""
        return self.label or self.name

    @property
    def is_built_in(self) -> bool:
        return "." not in self.type  # our sessions qualify every type outside pg_catalog

    @property
    def portable_type(self) -> Sql:
        return portable_type(self.base)

    @property
    def is_serial(self) -> bool:
        """Whether its values come straight from a sequence."""
        return bool(self.identity) or (self.default or "").startswith("nextval(")

    @property
    def generates_ids(self) -> bool:
        """Whether each row gets a new value in it, from a sequence or as a random UUID."""
        return bool(self.identity or _ID_GENERATOR.search(self.default or ""))

    @property
    def collate(self) -> Sql:
        """The COLLATE clause, if it needs one."""
        return raw(f"COLLATE {self.collation}" if self.collation else "")

    @property
    def comparable(self) -> bool:
        """Whether `=`, looked up in pg_catalog, is the type's own equality."""
        return self.base != "other" and not self.is_array


@dataclass(frozen=True)
class Grant:
    column: str | None
    privilege: str
    grantee: str | None  # None is PUBLIC
    grantable: bool


@dataclass(frozen=True)
class Check:
    name: str
    text: str
    valid: bool = True
    comment: str | None = None


@dataclass(frozen=True)
class Trigger:
    name: str
    text: str
    enabled: str
    inherited: bool
    comment: str | None


@dataclass(frozen=True)
class Policy:
    name: str
    text: str
    comment: str | None


@dataclass(frozen=True)
class Index:
    name: str | None  # None until one is chosen
    method: str
    text: str  # from USING on
    columns: tuple[str, ...]
    unique: bool = False
    constraint: str | None = None
    plain: bool = True  # whole columns, compared in the ordinary way, in every row
    inherited: bool = False
    replica_identity: bool = False
    cluster_on: bool = False
    tablespace: str | None = None
    comment: str | None = None
    constraint_comment: str | None = None

    @property
    def is_primary_key(self) -> bool:
        return (self.constraint or "").startswith("PRIMARY KEY")

    @property
    def is_exclusion(self) -> bool:
        text = self.constraint or ""
        return text.startswith("EXCLUDE") or (self.unique and self.method == "gist")

    @property
    def enforces(self) -> bool:
        return self.unique or self.is_exclusion

    @property
    def signature(self) -> tuple[bool, str]:
        """Equal for two indexes that do the same job."""
        return self.enforces, re.sub(r' WITH \([^)]*\)|"', "", self.text)

    def unnamed(self) -> "Index":
        """The same index, for another table."""
        return replace(self, name=None, comment=None, constraint_comment=None)


def distinct(indexes: Iterable[Index]) -> list[Index]:
    """The first index for each job."""
    first: dict[tuple[bool, str], Index] = {}
    for index in indexes:
        first.setdefault(index.signature, index)
    return list(first.values())


def lacking(present: Iterable[Index], wanted: Iterable[Index]) -> list[Index]:
    """The first wanted index for each job that none of the present ones does."""
    jobs = {index.signature for index in present}
    return [index for index in distinct(wanted) if index.signature not in jobs]


@dataclass(frozen=True)
class ColumnNames:
    """What a parent's columns were once called, to follow them through later renames."""

    numbers: dict[str, int]  # the ids of archiver.columns

    def now(self, present: "ColumnNames") -> dict[str, str | None]:
        """The present name for each old one; None for a dropped column."""
        names = {number: name for name, number in present.numbers.items()}
        return {old: names.get(number) for old, number in self.numbers.items()}


# A string, the later words of a type's name, or an identifier that is not a function, a type or
# part of a qualified name.
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'| with(?:out)? time zone\b|::(?:double precision|(?:character|bit) varying)"""
    r"""|(?<![\w$.:"])(?<!^USING )("(?:[^"]|"")*+"|[a-z_][\w$]*+)(?![(.=])"""
)


def follow_renames(indexes: Iterable[Index], names: Mapping[str, str | None]) -> list[Index]:
    """Stored indexes in today's words, without those on a column that has been dropped."""
    changed = {old: new for old, new in names.items() if old != new}

    def reword(text: str) -> str:
        def rename(token: re.Match[str]) -> str:
            word = token[1] or ""
            old = word[1:-1].replace('""', '"') if word.startswith('"') else word
            if old not in changed:
                return token[0]
            if (new := changed[old]) is None:
                raise LookupError(old)
            return ident(new).as_string()

        return _TOKEN.sub(rename, text)

    followed = []
    for index in indexes:
        try:
            text, constraint = reword(index.text), index.constraint and reword(index.constraint)
        except LookupError:
            continue
        columns = tuple(changed.get(column) or column for column in index.columns)
        followed.append(replace(index, text=text, constraint=constraint, columns=columns))
    return followed


@dataclass(frozen=True)
class Definition:
    """All about a relation that has to survive its replacement."""

    oid: int
    name: Name
    kind: str  # pg_class.relkind
    filenode: int
    bound: str | None
    owner: str
    comment: str | None
    unlogged: bool
    tablespace: str | None
    options: tuple[str, ...]
    replica_identity: str
    row_security: bool
    forced_row_security: bool
    has_acl: bool
    grants: tuple[Grant, ...]
    columns: tuple[Column, ...]
    checks: tuple[Check, ...]
    indexes: tuple[Index, ...]
    triggers: tuple[Trigger, ...]
    policies: tuple[Policy, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    @property
    def stored_columns(self) -> list[Column]:
        """All but the virtual ones."""
        return [column for column in self.columns if not column.virtual]


def describe(session: Session, relation: Name) -> Definition:
    """Read a relation's definition. Raises DisturbedError if it has gone."""
    found = session.prepared_rows(load("catalog/definition", relation=relation.quoted))
    if not found:
        raise DisturbedError(f"{relation} no longer exists on {session.label}")
    return parse(Definition, found[0][0])


def exists(session: Session, relation: Name) -> bool:
    return bool(session.value(sql("SELECT to_regclass({}) IS NOT NULL", relation.quoted)))


def parse(kind: type[T], data: object) -> T:
    """A dataclass from its JSON form."""
    result: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    return result


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
