"""Findings about Zabbix settings that work against archiving."""

import re
from collections.abc import Iterable, Iterator

from archiver.catalog.definition import exists
from archiver.db import Session
from archiver.db.sql import Name, sql
from archiver.health.finding import Finding, warning
from archiver.periods import seconds
from archiver.tables.model import Table

_WHERE = "under Administration > Housekeeping (General > Housekeeping before 6.4)"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def findings(session: Session, tables: Iterable[Table]) -> Iterator[Finding]:
    seen = set()
    for table in tables:
        kind = table.name.name.partition("_")[0]
        if kind in ("history", "trends") and "itemid" in table.parent.names:
            for finding in _for_table(_settings(session, table.name.schema), table, kind):
                if finding not in seen:
                    seen.add(finding)
                    yield finding


def _settings(session: Session, schema: str) -> dict[str, object]:
    """They are the columns of `config` up to Zabbix 7.2, and the rows of `settings` from 7.4."""
    found: dict[str, object] = {}
    for row in _rows(session, Name(schema, "config")):
        found |= row
    for row in _rows(session, Name(schema, "settings")):
        found[str(row.get("name"))] = row.get("value_str") or row.get("value_int")
    return found


def _rows(session: Session, table: Name) -> list[dict[str, object]]:
    """Without naming columns, since a table of that name need not be Zabbix's."""
    readable = sql("SELECT has_table_privilege({}, 'SELECT')", table.quoted)
    if not (exists(session, table) and session.value(readable)):
        return []
    return session.column(sql("SELECT to_jsonb(t.*) FROM {} AS t LIMIT 1000", table))


def _for_table(settings: dict[str, object], table: Table, kind: str) -> Iterator[Finding]:
    if settings.get(f"hk_{kind}_mode") == 1:
        yield warning(
            f"Zabbix's housekeeper is on for {kind}: it would pull and delete archived rows one by"
            " one",
            f"turn off internal housekeeping for {kind} {_WHERE}",
        )
    period = re.fullmatch(r"(\d+)([smhdw]?)", str(settings.get(f"hk_{kind}")))
    if settings.get(f"hk_{kind}_global") == 1 and period:
        drop_after = table.config.drop_after
        kept = seconds(drop_after) if drop_after else 25 * 365 * 86400  # the most that Zabbix takes
        if int(period[1]) * _UNITS[period[2]] < kept:
            yield warning(
                f"Zabbix's {kind} override is {period[0]},"
                " which hides older data that is still kept",
                f"raise the storage period to cover drop_after, or turn the override off, {_WHERE}",
            )
