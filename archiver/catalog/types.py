"""The user-defined types of a table, and their twins on an archive."""

from collections.abc import Iterator
from dataclasses import dataclass

from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, join, load, raw, sql
from archiver.errors import ArchiverError


@dataclass(frozen=True)
class UserType:
    name: Name
    kind: str  # enum, domain, composite or other
    labels: tuple[str, ...]
    text: str | None  # what follows AS, for a domain or a composite


def used_by(session: Session, table: Name) -> list[UserType]:
    """Each type before those that are built on it."""
    return _describe(session, session.column(load("catalog/types_used", table=table.quoted)))


def _describe(session: Session, names: list[str]) -> list[UserType]:
    rows = session.rows(load("catalog/types", names=names)) if names else []
    return [UserType(Name(r.schema, r.name), r.kind, tuple(r.labels), r.text) for r in rows]


def lacks_labels(archive: Session, enums: list[UserType]) -> bool:
    present = {t.name: t.labels for t in _describe(archive, [t.name.quoted for t in enums])}
    return any(set(enum.labels) - set(present.get(enum.name, ())) for enum in enums)


def enums_of(session: Session, table: Name) -> list[UserType]:
    return [found for found in used_by(session, table) if found.kind == "enum"]


def missing(archive: Session, wanted: list[UserType]) -> list[Sql]:
    """The statements that give an archive the wanted types."""
    present = {t.name: t for t in _describe(archive, [t.name.quoted for t in wanted])}
    return [step for t in wanted for step in _statements(archive, t, present.get(t.name))]


def supply(archive: Session, wanted: list[UserType]) -> None:
    """Give an archive the wanted types and labels, each in a transaction of its own."""
    for statement in missing(archive, wanted):
        archive.execute(statement)


def _statements(archive: Session, wanted: UserType, present: UserType | None) -> Iterator[Sql]:
    name = wanted.name
    if present is None and wanted.kind != "other":
        yield sql("CREATE SCHEMA IF NOT EXISTS {}", ident(name.schema))
        labels = join(sql("{}", label) for label in wanted.labels)
        yield sql(
            "CREATE {} {} AS {}",
            raw("DOMAIN" if wanted.kind == "domain" else "TYPE"),
            name,
            sql("ENUM ({})", labels) if wanted.text is None else raw(wanted.text),
        )
    elif present is None:
        raise ArchiverError(
            f"{archive.label} lacks the type {name}",
            hint="create it there, or install the extension that has it in the same schema",
        )
    elif (present.kind, present.text) != (wanted.kind, wanted.text):
        raise ArchiverError(
            f"the type {name} is defined differently on {archive.label}",
            detail=f"primary: {wanted.text or wanted.kind}\n"
            f"archive: {present.text or present.kind}",
            hint="alter it there to match, or give this primary an archive database of its own",
        )
    elif (gone := set(present.labels) - set(wanted.labels)) and set(wanted.labels) - set(
        present.labels
    ):
        raise ArchiverError(
            f"the enum {name} has a label on {archive.label} that it lacks here: {min(gone)}",
            hint="if it was renamed, rename it there too and run `archiver compact"
            " --accept-damage`; if it is another primary's, use another archive database",
        )
    else:
        following = None
        for label in reversed(wanted.labels):
            if label not in present.labels:
                position = raw("") if following is None else sql("BEFORE {}", following)
                add = "ALTER TYPE {name} ADD VALUE {label} {position}"
                yield sql(add, name=name, label=label, position=position)
            following = label
