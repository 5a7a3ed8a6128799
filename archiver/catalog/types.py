"""The user-defined types of a table, and their twins on an archive."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from archiver.db import Session
from archiver.db.sql import Name, Sql, ident, load, raw, sql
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


def missing(archive: Session, wanted: list[UserType], namespace: str) -> list[Sql]:
    """The statements that give an archive the wanted types."""
    present = {t.name: t for t in _describe(archive, [t.name.quoted for t in wanted])}
    return [s for t in wanted for s in _statements(archive, t, present.get(t.name), namespace)]


def supply(archive: Session, wanted: list[UserType], namespace: str) -> None:
    """Give an archive the wanted types and labels, each in a transaction of its own."""
    for statement in missing(archive, wanted, namespace):
        archive.execute(statement)


def _statements(
    archive: Session, wanted: UserType, present: UserType | None, namespace: str
) -> Iterator[Sql]:
    name = wanted.name
    if wanted.kind == "enum" and (present is None or present.kind == "enum"):
        call = "CALL {}.supply_enum({schema}, {name}, {labels})"
        yield sql(call, ident(namespace), labels=list(wanted.labels), **asdict(name))
    elif present is None and wanted.text is not None:
        kind = raw("DOMAIN" if wanted.kind == "domain" else "TYPE")
        yield sql("CREATE SCHEMA IF NOT EXISTS {}", ident(name.schema))
        yield sql("CREATE {} {} AS {}", kind, name, raw(wanted.text))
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
