"""The part of `init` that grants what the configured tables call for."""

from collections.abc import Iterable, Sequence

from archiver.db import Context
from archiver.db.sql import Name, ident, load, raw, sql, when
from archiver.journal import installation
from archiver.journal.installation import SCHEMA
from archiver.relocate import prospect
from archiver.setup.script import Script
from archiver.tables.model import ConfiguredTable


def plan_roles(context: Context, primary: Script, tables: Sequence[ConfiguredTable]) -> None:
    """Our role must act as each table's owner, and cancel statements that a hung archive holds."""
    role = ident(primary.role)
    # From 16 on, a membership that exists keeps its options unless they are named.
    options = when(
        primary.own.connection.info.server_version >= 160000, " WITH INHERIT TRUE, SET TRUE"
    )
    # Archived rows are reached by triggers on the tables that they refer to.
    leaving = [table.oid for table in tables if prospect.destination(context, table.config)]
    referenced = primary.own.column(load("schema/referenced_tables", tables=leaving))
    needed = [*(table.oid for table in tables), *referenced]
    for owner in primary.own.rows(load("setup/foreign_owners", tables=needed)):
        warning = (
            f"{primary.role} must be a member of {owner.name}, which owns a configured table"
            + (", or one that it refers to" if referenced else "")
        )
        if owner.is_superuser:
            context.report.warning(
                f"{warning}; that is a superuser, so give the table another owner"
            )
        else:
            grant = sql("GRANT {} TO {}{}", ident(owner.name), role, options)
            primary.add_admin(grant, if_refused=f"{warning}; run {grant.as_string()}")
    signals = primary.own.value("SELECT pg_has_role('pg_signal_backend', 'USAGE')")
    if context.config.archives and not signals:
        primary.add_admin(
            sql("GRANT pg_signal_backend TO {}{}", role, options),
            if_refused=f"could not grant pg_signal_backend to {primary.role}, which `offline`"
            " needs to cancel statements that wait for a hung archive",
        )


def plan_schemas(
    primary: Script, remotes: Iterable[Script], namespace: str, tables: Sequence[ConfiguredTable]
) -> None:
    """Open the schemas of the types and functions that the tables use, such as an extension's.

    Call it after the link's role is planned. A schema that an archive lacks is left alone.
    """
    used = primary.own.rows(load("setup/used_schemas", tables=[t.oid for t in tables]))
    for schema in used:
        on_schema(primary, SCHEMA, "USAGE", schema.name, primary.role)
    for remote in remotes:
        for schema in used:
            for role in (remote.role, installation.link_role(namespace, str(remote.own.server))):
                on_schema(remote, namespace, "USAGE", schema.name, role)
            if schema.makes_types and schema.name != "public":  # which `init` always asks for
                on_schema(remote, namespace, "CREATE", schema.name, remote.role)


def on_schema(script: Script, ours: str, privilege: str, schema: str, role: str) -> None:
    """Grant a privilege that a role lacks. `ours` is our schema on that server."""
    query = load("setup/lacks_on_schema", role=role, schema=schema, privilege=privilege)
    if script.own.value(query):
        grant(script, ours, privilege, Name(schema, ""), role)


def grant(script: Script, ours: str, privilege: str, on: Name, role: str) -> None:
    """Grant on a table or, if its name is empty, its schema; and note that for `uninstall`."""
    note = "INSERT INTO {}.granted VALUES ({}, {}, {}, {}) ON CONFLICT DO NOTHING"
    script.add(sql(note, ident(ours), privilege, on.schema, on.name, role))
    target = on if on.name else sql("SCHEMA {}", ident(on.schema))
    statement = sql("GRANT {} ON {} TO {}", raw(privilege), target, ident(role))
    script.add_admin(statement, if_refused=f"a configured table needs {statement.as_string()}")
