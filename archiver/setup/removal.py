"""Removing what `init` and later work have made, once no rows depend on it.

Whatever is in our schema, or hangs on our foreign servers, is ours. Each server's removal is one
statement that first checks that nothing else would go with it, so it is safe to run by hand too.
"""

from collections.abc import Iterable, Iterator

from archiver.catalog.definition import CLUSTERED_MARK
from archiver.db import PRIMARY, Context, Session
from archiver.db.locks import run_with_locks
from archiver.db.sql import Name, Sql, ident, load, raw, sql
from archiver.errors import ArchiverError
from archiver.journal import installation
from archiver.journal.installation import SCHEMA
from archiver.setup.script import Script


def in_the_way(
    session: Session, schema: str, leaving: Iterable[Name] = ()
) -> Iterator[ArchiverError]:
    """The objects that are not ours to drop, but for the relations that will have gone by then."""
    query = load("uninstall/strangers", namespace=schema, leaving=[n.quoted for n in leaving])
    for name in sorted(session.column(query)):
        yield ArchiverError(
            f"{name} on {session.label} would be dropped along with schema {schema} or the link",
            hint="drop it, or move it away and make it independent of them",
        )


def lacking_rights(script: Script, schema: str) -> Iterator[ArchiverError]:
    query = sql(
        "SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = {}", schema
    )
    if not script.admin.value(query):
        option = "--primary-admin" if script.own.server is PRIMARY else "--archive-admin"
        yield ArchiverError(
            f"schema {schema} on {script.own.label} belongs to another role",
            hint=f"give {option} a login that may drop it, or have a superuser run"
            f" ALTER SCHEMA {schema} OWNER TO {ident(script.role).as_string()}",
        )


def remove_traces(context: Context) -> None:
    """Take our triggers, checks and marks off the application's tables, within the lock budget."""
    for row in context.primary.rows(load("uninstall/traces", clustered_mark=CLUSTERED_MARK)):
        table = Name(row.schema, row.name)
        run_with_locks(context, f"tidying {table}", [table], *map(raw, row.statements))


def plan_archive(context: Context, script: Script, namespace: str) -> None:
    """Add the removal of our schema, the link's role and our copies of the primary's types."""
    originals = set(context.primary.column(load("uninstall/types", namespace=None)))
    made = script.own.column(load("uninstall/types", namespace=namespace))
    body = load(
        "uninstall/archive",
        guard=_guard(namespace, sql("SELECT FROM {}", Name(namespace, "contents"))),
        granted=_granted(namespace),
        namespace=namespace,
        schema=ident(namespace),
        role=script.role,
        link_role=installation.link_role(namespace, str(script.own.server)),
        types=[name for name in made if name in originals],
    )
    script.add_admin(_block(body))


def plan_primary(script: Script) -> None:
    """Add the removal of the link, the journal and, if `init` made it, the extension."""
    guard = _guard(SCHEMA, load("uninstall/parents"))
    script.add(_block(load("uninstall/servers", guard=guard)))
    body = load("uninstall/primary", guard=guard, granted=_granted(SCHEMA), role=script.role)
    script.add_admin(_block(body))


def left_for_admin(session: Session, namespace: str) -> str | None:
    """After the removal, the statement for what our login was not allowed to remove."""
    if session.server is PRIMARY:
        query = (
            "SELECT 'DROP EXTENSION postgres_fdw' FROM pg_foreign_data_wrapper w"
            " WHERE fdwname = 'postgres_fdw'"
            " AND NOT EXISTS (SELECT FROM pg_foreign_server WHERE srvfdw = w.oid)"
        )
    else:
        query = (
            "SELECT format('REVOKE CONNECT ON DATABASE %1$I FROM %2$I; DROP ROLE %2$I',"
            " current_database(), rolname) FROM pg_roles WHERE rolname = {role}"
        )
    role = installation.link_role(namespace, str(session.server))
    statement: str | None = session.value(sql(query, role=role))
    return statement


def _granted(schema: str) -> Sql:
    return load("uninstall/granted", schema=ident(schema), namespace=schema)


def _guard(schema: str, in_use: Sql) -> Sql:
    strangers = load("uninstall/strangers", namespace=schema, leaving=[])
    return load("uninstall/guard", in_use=in_use, strangers=strangers, namespace=schema)


def _block(body: Sql) -> Sql:
    return sql("DO {}", body.as_string())
