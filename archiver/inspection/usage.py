"""How the application uses a table, as far as the server's statistics and routines show it."""

import re
from dataclasses import dataclass

from archiver.catalog.definition import Index, exists
from archiver.db import DatabaseError, Session
from archiver.db.sql import Name, load, raw, sql
from archiver.inspection.candidates import Candidate
from archiver.schema import statements
from archiver.tables.model import Table

_JOIN = re.compile(r"(?i)\bjoin\b|\bin\s*\(\s*select\b|\bfrom\s+[\w.\"]+(\s+\w+){0,2}\s*,")


@dataclass(frozen=True)
class Usage:
    writes_are_seen: bool  # pg_stat_statements shows how rows are inserted
    is_updated: bool
    joined: bool
    index_bytes: dict[str, int]
    used_indexes: list[Index]  # of the table itself, other than keys
    partition_maker: str | None  # what makes its partitions, if not archiver


def blind_spot(session: Session) -> str | None:
    """Why the application's statements cannot all be seen, if they cannot."""
    schema = statements.schema_of_statistics(session)
    if schema is None:
        return "pg_stat_statements is not installed in this database"
    hidden = (
        "SELECT EXISTS (SELECT FROM {}.pg_stat_statements(false) JOIN pg_database d ON d.oid = dbid"
        " WHERE datname = current_database() AND queryid IS NULL)"
    )
    try:
        if session.value(sql(hidden, raw(schema))):
            return "this login sees only its own statements (GRANT pg_read_all_stats to it)"
    except DatabaseError as error:
        return f"pg_stat_statements cannot be read ({error.message})"
    if session.value("SELECT pg_is_in_recovery()"):
        return "a standby does not see the statements that the primary gets"
    return None


def observe(session: Session, candidate: Candidate, table: Table) -> Usage:
    mention = statements.mention(table.name)
    recorded = statements.seen(session, re.escape(table.name.name))
    queries = [
        text
        for _, text in recorded
        if re.match(r"(?is)(\s|/\*.*?\*/|--.*?\n)*+(select|with|update|delete|\()", text)
        and re.search(rf"(?i)\b(from|join|update)\s+{mention}|,\s*{mention}(?!\.)", text)
        and not re.search("archiver_|pg_catalog", text)  # ours, or a client's look at the catalog
    ]
    conditions = [after for text in queries for after in re.split(r"(?i)\bwhere\b", text)[1:]]
    leaves = [leaf.oid for leaf in candidate.leaves]
    indexes = session.rows(load("inspection/indexes", leaves=leaves))
    scanned = {row.name for row in indexes if row.scans}

    def is_used(index: Index) -> bool:
        if index.name in scanned or not index.columns:
            return index.name in scanned
        test = rf'(?i)\b{re.escape(index.columns[0])}"?\s*([=<>@&?]|in\b|between\b|like\b)'
        return any(re.search(test, text) for text in conditions)

    return Usage(
        bool(statements.places(recorded, rf".*\b(insert\s+into|copy)\s+{mention}(?!\s+to\b)")),
        any(leaf.updates for leaf in candidate.leaves),
        any(map(_JOIN.search, queries)),
        {row.name: row.bytes for row in indexes},
        [index for index in table.parent.indexes if not index.enforces and is_used(index)],
        _partition_maker(session, table),
    )


def _partition_maker(session: Session, table: Table) -> str | None:
    if table.configured.kind != "p" or table.catch_alls:
        return None
    partman = session.value(
        "SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace"
        " WHERE extname = 'pg_partman'"
    )
    if partman and _partman_has(session, Name(partman, "part_config"), table.name):
        return "pg_partman"
    mention = statements.mention(table.name)
    # A routine may be given the table's name, and put the statement together. pg_partman's do.
    parent = mention if partman else f"({mention}|%)"
    routines = statements.stored(session, table.name, "partition")
    places = statements.places(
        routines, rf".*(\bpartition\s+of\s+{parent}|\btable\s+(only\s+)?{parent}\S*\s+attach\s)"
    )
    # Without IF NOT EXISTS it is more likely to have been sent once, by hand.
    places += statements.places(
        statements.seen(session, "partition"),
        rf"\s*create\s+table\s+if\s+not\s+exists\b.*\bpartition\s+of\s+{mention}",
    )
    return next(iter(places), None)


def _partman_has(session: Session, config: Name, table: Name) -> bool:
    """If its list is closed to us, it probably does."""
    try:
        entry = sql("{} WHERE parent_table = {}", config, str(table))
        return exists(session, config) and session.has_rows(entry)
    except DatabaseError:
        return True
