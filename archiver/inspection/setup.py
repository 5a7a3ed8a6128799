"""The SQL, the configuration and the commands that take the inspected tables along their routes."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from archiver.catalog import tablespaces
from archiver.db import Session
from archiver.db.sql import ident, load
from archiver.inspection.advice import Advice, Setting

ROLE = "archiver"
UNKNOWN_ARCHIVE = "host=ARCHIVE_HOST dbname=archive"
# The parts of a DSN that say where a server is. The rest is someone's login, or a secret.
_ADDRESS = ("service", "host", "hostaddr", "port", "dbname", "sslmode", "sslrootcert")


@dataclass(frozen=True)
class Setup:
    primary_sql: list[str]
    archive_sql: list[str]
    configuration: str
    commands: list[str]


def write(
    session: Session, dsn: str, archive_dsn: str | None, tablespace: str, tables: Sequence[Advice]
) -> Setup:
    """For those of the tables that have a route."""
    tables = [table for table in tables if table.route.name != "none"]
    if not tables:
        return Setup([], [], "", [])
    routes = {table.route.name for table in tables}
    info = session.connection.info
    primary = _address(dsn, host=info.host, port=str(info.port), dbname=info.dbname)
    archive = _address(archive_dsn or UNKNOWN_ARCHIVE, dbname="archive")
    about = session.row(
        load("inspection/setup", role=ROLE, archive=archive["dbname"], tablespace=tablespace)
    )
    superuser = next((table.superuser for table in tables if table.superuser), None)
    create_role = [f"CREATE ROLE {ROLE} LOGIN;", rf"\password {ROLE}"]
    primary_sql, archive_sql = [], []
    if not superuser:
        primary_sql += [] if about.has_role else create_role
        primary_sql += dict.fromkeys(grant for table in tables for grant in table.grants)
    if "tablespace" in routes and not tablespaces.find(session, tablespace):
        volume = "-- After deploy/host/prepare-volume.sh DEVICE /srv/compressed, on standbys too:"
        primary_sql += [volume, about.create_tablespace]

    sections: dict[str, Mapping[str, Setting]] = {
        "primary": {"dsn": make_conninfo(**primary, user=superuser or ROLE)}
    }
    init = ["init", "--primary-admin", make_conninfo(**primary, user=superuser or about.admin)]
    if "archive" in routes:
        archive_sql = [*create_role, about.create_database, *_extensions(archive["dbname"], tables)]
        sections["archives.cold"] = {"dsn": make_conninfo(**archive, user=ROLE)}
        init += ["--archive-admin", make_conninfo(**archive, user="postgres")]
    sections |= {f"tables.{_toml(table.name)}": table.settings for table in tables}
    calls = [init, *_conversions(tables), ["run", "--dry-run"], ["run"], ["check"]]
    return Setup(
        primary_sql,
        archive_sql,
        "\n".join(
            f"[{header}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())
            for header, keys in sections.items()
        ),
        [shlex.join(["archiver", *call]) for call in calls],
    )


def _address(dsn: str, **defaults: str) -> dict[str, str]:
    given = defaults | {key: str(value) for key, value in conninfo_to_dict(dsn).items()}
    return {key: given[key] for key in _ADDRESS if key in given}


def _extensions(database: str, tables: Sequence[Advice]) -> list[str]:
    archived = (table for table in tables if table.route.name == "archive")
    statements = dict.fromkeys(each for table in archived for each in table.extensions)
    return [rf"\connect {ident(database).as_string()}", *statements] if statements else []


def _conversions(tables: Sequence[Advice]) -> Iterator[list[str]]:
    for table in tables:
        flags = ["--move-keys"] if table.route.moves_keys else []
        if flags or not table.partitioned:
            yield ["partition", table.name, "--key", table.time_column, *flags]


def _toml(value: Setting) -> str:
    """JSON is TOML for these values, once every control character is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)
