"""The part of `init` that connects the primary to one archive."""

import secrets

from psycopg.conninfo import conninfo_to_dict

from archiver.archive import link
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session
from archiver.db.session import NETWORK_TIMEOUTS
from archiver.db.sql import Name, Sql, ident, join, load, raw, sql, when
from archiver.errors import ArchiverError
from archiver.journal import installation
from archiver.journal.installation import SCHEMA
from archiver.setup.script import PASSWORD, Script

_LOGIN = {"user", "password", "sslpassword"}
# What says who we are, rather than how to reach the archive.
_PERSONAL = _LOGIN | {"passfile", "service", "servicefile", "sslcert", "sslkey", "sslcertmode"}
_PERSONAL |= {"options", "client_encoding", "fallback_application_name", "hostaddr"}

_CREATE_SERVER = (
    "CREATE SERVER {name} TYPE 'archiver' VERSION {archive} FOREIGN DATA WRAPPER postgres_fdw"
)
_SESSION_SETTINGS = {
    "synchronous_commit": "on",  # or an acknowledged late row could be lost
    "constraint_exclusion": "on",  # prunes the buckets of a columnar view
    "cursor_tuple_fraction": "1",  # postgres_fdw reads through cursors, and reads them to the end
    "jit": "off",
    "lock_timeout": "1min",  # a deadlock across two servers is detected by neither
    "statement_timeout": "0",  # the primary's own applies
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "10s",  # postgres_fdw connects again when it needs to
}
# The connections to an archive that the link leaves free: for two jobs, and `check` beside them.
_ROOM_FOR_US = 12


def _session_settings(archive: Session) -> dict[str, str]:
    """What the link's sessions are set to, whatever the archive's own defaults are."""
    has_timeout = archive.value("SELECT current_setting('transaction_timeout', true)") is not None
    return _SESSION_SETTINGS | ({"transaction_timeout": "0"} if has_timeout else {})


def _as_options(settings: dict[str, str], more: str) -> str:
    """libpq's `options`, in which a later setting wins."""
    return " ".join([*(f"-c {name}={value}" for name, value in settings.items()), more]).strip()


def server_options(context: Context, archive: str) -> dict[str, str]:
    """How we reach the archive, overlaid with how the primary does."""
    config, info = context.config.archives[archive], context.session(archive).connection.info
    configured = conninfo_to_dict(config.dsn)
    ours = {"host": info.host, "port": info.port, **info.get_parameters(), **configured}
    options = {name: str(value) for name, value in ours.items() if name not in _PERSONAL}
    overlay = {name: str(value) for name, value in conninfo_to_dict(config.link).items()}
    if "hostaddr" in configured and "host" not in overlay:
        options["hostaddr"] = str(configured["hostaddr"])
    settings = _session_settings(context.session(archive))
    return {
        **NETWORK_TIMEOUTS,
        "tcp_user_timeout": "20000",
        **options,
        "dbname": info.dbname,
        "application_name": "archiver link",
        **{name: value for name, value in overlay.items() if name not in _LOGIN},
        "options": _as_options(settings, overlay.get("options", "")),
        "truncatable": "false",
        "batch_size": "100",
        "async_capable": str(len(context.config.archives) > 1).lower(),
    }


def plan_link(
    context: Context, primary: Script, remote: Script, namespace: str, *, new_password: bool
) -> None:
    """Add to both scripts whatever the link lacks: a role, a foreign server, a user mapping."""
    archive = str(remote.own.server)
    role, model = installation.link_role(namespace, archive), link.server_name(archive)
    servers = primary.own.rows(load("setup/link_servers", archive=archive))
    options = {s.name: dict(option.split("=", 1) for option in s.options) for s in servers}
    mapped = {server.name for server in servers if server.mapped}
    has_role = remote.own.value(sql("SELECT to_regrole({}) IS NOT NULL", role))

    if not has_role:
        remote.add_admin(sql("CREATE ROLE {} LOGIN", ident(role)))
    _plan_connection_limit(remote, role)
    if model not in options:
        primary.add(sql(_CREATE_SERVER, name=ident(model), archive=archive))
        options[model] = {}
    wanted = server_options(context, archive)
    for name, present in options.items():
        if changes := _option_changes(present, wanted):
            alter = "ALTER SERVER {name} OPTIONS ({changes})"
            primary.add(sql(alter, name=ident(name), changes=join(changes)))
    if new_password or not has_role or model not in mapped:
        password = secrets.token_urlsafe(32)
        _plan_login(remote, role, namespace, password)
        for name in options:
            mapping = sql(
                "{verb} USER MAPPING FOR PUBLIC SERVER {name}"
                " OPTIONS ({set}user {role}, {set}password {password})",
                verb=raw("ALTER" if name in mapped else "CREATE"),
                set=when(name in mapped, "SET "),
                name=ident(name),
                role=role,
                password=PASSWORD,
            )
            primary.add(mapping, secret=password)


def _plan_connection_limit(remote: Script, role: str) -> None:
    """However many sessions the application has, we must still be able to connect."""
    found = remote.own.row(load("setup/connections", role=role))
    limit = max(found.available - _ROOM_FOR_US, found.available // 2)
    if found.role_limit != limit:
        remote.add_admin(
            sql("ALTER ROLE {} CONNECTION LIMIT {}", ident(role), limit),
            if_refused=f"could not limit role {role} to {limit} connections, which leaves room for"
            " archiver itself; pass --archive-admin",
        )


def maintain(context: Context, archive: str) -> None:
    """Give a link the session settings that it lacks, and drop format 1's links once unused.

    It lacks some after an upgrade of archiver, or of the archive. The address is `init`'s business.
    """
    primary, settings = context.primary, _session_settings(context.session(archive))
    for server in primary.rows(load("setup/link_servers", archive=archive)):
        name = ident(server.name)
        present = dict(option.split("=", 1) for option in server.options)
        options = present.get("options", "")
        if server.name != link.server_name(archive) and not server.in_use:
            primary.execute(sql("DROP SERVER IF EXISTS {} CASCADE", name))
        elif lacking := {k: v for k, v in settings.items() if f"{k}=" not in options}:
            wanted = present | {"options": _as_options(lacking, options)}
            changes = join(_option_changes(present, wanted))
            primary.execute(sql("ALTER SERVER {} OPTIONS ({})", name, changes))


def _plan_login(remote: Script, role: str, namespace: str, password: str) -> None:
    pgconn, grantee = remote.own.connection.pgconn, ident(role)
    verifier = pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
    set_password = sql("ALTER ROLE {} PASSWORD {}", grantee, PASSWORD)
    remote.add_admin(set_password, secret=verifier.decode())
    database, schema = ident(remote.own.value("SELECT current_database()")), ident(namespace)
    remote.add_admin(sql("GRANT CONNECT ON DATABASE {} TO {}", database, grantee))
    remote.add_admin(sql("GRANT USAGE ON SCHEMA {} TO {}", schema, grantee))
    remote.add(sql("GRANT SELECT ON {}.installation TO {}", schema, grantee))
    remote.add(sql("GRANT INSERT ON {}.requests TO {}", schema, grantee))


def _option_changes(present: dict[str, str], wanted: dict[str, str]) -> list[Sql]:
    changes = [sql("DROP {}", ident(name)) for name in present if name not in wanted]
    for name, value in wanted.items():
        if present.get(name) != value:
            verb = raw("SET" if name in present else "ADD")
            changes.append(sql("{} {} {}", verb, ident(name), value))
    return changes


def prove_link(context: Context, archive: str, namespace: str) -> None:
    """Read the archive through the link as an application would, or say why that fails."""
    session, table = context.session(PRIMARY, Purpose.HELPER), Name(SCHEMA, "probe")
    session.close()  # postgres_fdw would reuse a connection made with the old settings
    create = (
        "CREATE FOREIGN TABLE {table} (version integer) SERVER {server}"
        " OPTIONS (schema_name {schema}, table_name 'installation')"
    )
    try:
        with session.transaction(rollback=True):
            session.execute(
                sql(create, table=table, server=ident(link.server_name(archive)), schema=namespace)
            )
            link.probe(session, table)
    except DatabaseError as error:
        raise ArchiverError(
            f"the link from the primary to archive {archive} does not work",
            detail=f"{error.message}\n{error.detail}".strip(),
            hint=f'set link = "host=... port=..." in [archives.{archive}] to its address as the'
            f" primary sees it, and let role {installation.link_role(namespace, archive)} in"
            " through its pg_hba.conf; `archiver init --new-password` renews the password",
        ) from error
