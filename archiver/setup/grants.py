"""The part of `init` that grants what the configured tables call for."""

from collections.abc import Iterable, Sequence

from archiver.db import Context
from archiver.db.sql import ident, load, raw, sql, when
from archiver.journal import installation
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
        _grant(primary, "USAGE", schema.name, primary.role)
    for remote in remotes:
        for schema in used:
            for role in (remote.role, installation.link_role(namespace, str(remote.own.server))):
                _grant(remote, "USAGE", schema.name, role)
            if schema.makes_types and schema.name != "public":  # which `init` always asks for
                _grant(remote, "CREATE", schema.name, remote.role)


def _grant(script: Script, privilege: str, schema: str, role: str) -> None:
    if script.own.value(
        load("setup/lacks_on_schema", role=role, schema=schema, privilege=privilege)
    ):
        grant = sql("GRANT {} ON SCHEMA {} TO {}", raw(privilege), ident(schema), ident(role))
        script.add_admin(grant, if_refused=f"a configured table needs {grant.as_string()}")
