"""The part of `init` that connects the primary to one archive."""

import secrets
from typing import Any

from psycopg.conninfo import conninfo_to_dict

from archiver.db import Context, Session
from archiver.db.session import NETWORK_TIMEOUTS
from archiver.db.sql import Sql, ident, join, load, raw, sql, when
from archiver.journal import installation, origin
from archiver.schema import kept_keys
from archiver.setup.proof import LinkProof
from archiver.setup.script import PASSWORD, Script

_LOGIN = {"user", "password", "sslpassword"}
_ADDRESS = ("host", "hostaddr", "port", "dbname")
# What the link takes from the archive's dsn: how to reach it, but not who we are. With each option,
# the first version of the primary that knows it.
_INHERITED = dict.fromkeys(
    """host port connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count
    tcp_user_timeout sslmode sslrootcert sslcrl sslcrldir sslsni sslcompression channel_binding
    ssl_min_protocol_version ssl_max_protocol_version gssencmode krbsrvname gsslib requirepeer
    target_session_attrs""".split(),  # noqa: SIM905
    15,
) | {"require_auth": 16, "load_balance_hosts": 16, "sslnegotiation": 17}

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
# Fetching a row costs more than sorting it. With postgres_fdw's default the planner thinks less,
# and under remote estimates fetches every archived row for a max() that a hot partition answers.
_COSTS = {"fdw_tuple_cost": "0.5"}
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
    major = context.primary.connection.info.server_version // 10000
    options = {k: str(v) for k, v in ours.items() if k in _INHERITED and _INHERITED[k] <= major}
    if options.get("require_auth") != "scram-sha-256":  # which is how the link logs in
        options.pop("require_auth", None)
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
        **_COSTS,
        "async_capable": str(len(context.config.archives) > 1).lower(),
    }


def plan_link(
    context: Context,
    primary: Script,
    remote: Script,
    namespace: str,
    *,
    new_password: bool,
    adopt: bool,
) -> LinkProof:
    """Add to both scripts whatever the link lacks: a role, a foreign server, a user mapping.

    Raises if that would break a link which is in use. Returns the proof to make afterwards.
    """
    archive = str(remote.own.server)
    role, name = origin.link_role(namespace, archive), origin.link_name(archive)
    servers = primary.own.rows(load("setup/link_servers", archive=archive))
    options = {server.name: _options_of(server) for server in servers}
    is_new = name not in options
    options.setdefault(name, {})
    mapped = {server.name for server in servers if server.mapped}
    has_role = remote.own.value(sql("SELECT to_regrole({}) IS NOT NULL", role))
    logs_in_anew = new_password or not has_role or name not in mapped
    wanted = server_options(context, archive)
    changes = [_alter(n, present, wanted) for n, present in options.items() if present != wanted]

    is_current = installation.version(remote.own, namespace) == installation.VERSION
    in_doubt = is_current and origin.is_registered(primary.own, remote.own, namespace) is False
    proof = LinkProof(context, archive, namespace, trusted=adopt or not in_doubt)
    if name in mapped:
        moves = any(options[name].get(key) != wanted.get(key) for key in _ADDRESS)
        proof.require_tables(moves=moves, adopt=adopt)
        proof.before_changing(changes, logs_in_anew=logs_in_anew, resets=has_role and new_password)

    if not has_role:
        remote.add_admin(sql("CREATE ROLE {} LOGIN", ident(role)))
    _plan_connection_limit(remote, role)
    if adopt and is_current:
        remote.add(origin.unregister(namespace))
    if is_new:
        primary.add(sql(_CREATE_SERVER, name=ident(name), archive=archive))
        primary.add(raw("CALL archiver.create_link_tables()"))
    # A new address and a new password take effect together, and only once they have worked.
    proven = proof if changes and name in mapped else None
    password = secrets.token_urlsafe(32) if logs_in_anew else None
    if password:
        _plan_login(remote, role, namespace, password)
        changes += (_mapping(server, role, exists=server in mapped) for server in options)
    if changes:
        primary.add(join(changes, ";\n"), secret=password, proof=proven)
    return proof


def _options_of(server: Any) -> dict[str, str]:
    return dict(option.split("=", 1) for option in server.options)


def _mapping(server: str, role: str, *, exists: bool) -> Sql:
    return sql(
        "{verb} USER MAPPING FOR PUBLIC SERVER {name}"
        " OPTIONS ({set}user {role}, {set}password {password})",
        verb=raw("ALTER" if exists else "CREATE"),
        set=when(exists, "SET "),
        name=ident(server),
        role=role,
        password=PASSWORD,
    )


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
    """The nightly care of an open archive's link. Its address is left to `init`.

    The archive is told of the present standbys, and format 1's links go once they are unused. A
    link gets the settings and costs that it lacks after an upgrade of archiver, or of the archive.
    """
    primary, settings = context.primary, _session_settings(context.session(archive))
    namespace = installation.namespace(context)
    origin.register(context, archive, namespace)
    context.session(archive).execute(kept_keys.prune_referrers(namespace))
    for server in primary.rows(load("setup/link_servers", archive=archive)):
        present = _options_of(server)
        options = present.get("options", "")
        if server.name != origin.link_name(archive) and not server.in_use:
            primary.execute(sql("DROP SERVER IF EXISTS {} CASCADE", ident(server.name)))
            continue
        lacking = {k: v for k, v in settings.items() if f"{k}=" not in options}
        wanted = _COSTS | present | {"options": _as_options(lacking, options)}
        if wanted != present:
            primary.execute(_alter(server.name, present, wanted))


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


def _alter(server: str, present: dict[str, str], wanted: dict[str, str]) -> Sql:
    changes = [sql("DROP {}", ident(name)) for name in present if name not in wanted]
    for name, value in wanted.items():
        if present.get(name) != value:
            verb = raw("SET" if name in present else "ADD")
            changes.append(sql("{} {} {}", verb, ident(name), value))
    return sql("ALTER SERVER {} OPTIONS ({})", ident(server), join(changes))
