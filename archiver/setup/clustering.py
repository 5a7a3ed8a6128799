"""The part of `init` that lets partitions be rewritten on the primary."""

from collections.abc import Sequence

from archiver.catalog import tablespaces
from archiver.db.sql import Name, ident, load, sql
from archiver.journal.installation import SCHEMA
from archiver.schema import foreign_keys
from archiver.setup import grants, procedures
from archiver.setup.script import Script
from archiver.tables.model import ConfiguredTable


def plan_clustering(script: Script, tables: Sequence[ConfiguredTable]) -> None:
    _plan_tablespaces(script, tables)
    _plan_foreign_keys(script, tables)


def _plan_tablespaces(script: Script, tables: Sequence[ConfiguredTable]) -> None:
    """We build copies where clustered partitions go, and where the hot ones are."""
    configured = [table.config.tablespace for table in tables if table.config.tablespace]
    in_use = script.own.column(load("setup/tablespaces_in_use", tables=[t.oid for t in tables]))
    for name in sorted({*configured, *in_use}):
        if (found := tablespaces.find(script.own, name)) is None:
            raise tablespaces.missing(name)
        if not found.usable:
            script.add_admin(
                sql("GRANT CREATE ON TABLESPACE {} TO {}", ident(name), ident(script.role)),
                if_refused=f"could not let {script.role} create tables in the tablespace {name}",
            )


def _plan_foreign_keys(script: Script, tables: Sequence[ConfiguredTable]) -> None:
    session = script.own
    having = session.rows(load("setup/with_foreign_keys", tables=[table.oid for table in tables]))
    readable = [Name(row.schema, row.name) for row in having if row.is_readable]
    keys = [key for name in readable for key in foreign_keys.read(session, name)]
    for name in foreign_keys.referenced([key for key in keys if not key.permitted]):
        grants.on_schema(script, SCHEMA, "USAGE", name.schema, script.role)
        grants.grant(script, SCHEMA, "REFERENCES", name, script.role)
    clusters = any(t.config.tablespace or t.config.cluster_after is not None for t in tables)
    if having or clusters:
        procedures.plan_carry_validity(script)
