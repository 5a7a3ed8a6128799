"""`init`: prepare the primary and every archive. Each step is taken only if it is needed."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from archiver.archive.upgrade import upgrade_reachable
from archiver.catalog import servers
from archiver.db import PRIMARY, Context
from archiver.db.locks import claiming_table
from archiver.db.sql import fingerprint, ident, join, load, raw, sql
from archiver.journal import backups, installation, origin
from archiver.journal.installation import SCHEMA
from archiver.relocate import prospect
from archiver.schema import obstacles
from archiver.schema.obstacles import Obstacle
from archiver.setup import grants, keys, link, procedures, successors
from archiver.setup.admin import open_script
from archiver.setup.clustering import plan_clustering
from archiver.setup.event_trigger import plan_event_trigger, plan_rollups_trigger
from archiver.setup.script import Script
from archiver.tables.model import ConfiguredTable
from archiver.tables.observe import configured, observe


@dataclass(frozen=True)
class InitOptions:
    primary_admin: str | None = None
    archive_admin: str | None = None
    only_archive: str | None = None
    move_keys: bool = False
    restore_keys: bool = False
    adopt: bool = False
    relink: tuple[str, ...] = ()
    new_password: bool = False
    dry_run: bool = False


def init(context: Context, options: InitOptions) -> None:
    """Set up what is missing, or print the SQL for it; then move keys if that was asked."""
    archives = list(context.config.archives)
    if options.only_archive:
        archives = [context.config.archive_name(options.only_archive)]
    with ExitStack() as stack:
        # Every server is reached and examined before any is changed.
        primary = open_script(stack, context.primary, options.primary_admin)
        remotes = {
            name: open_script(stack, context.session(name), options.archive_admin)
            for name in archives
        }
        tables, errors = configured(context)
        if errors:
            raise errors[0]
        namespace = _plan_primary(context, primary, tables)
        takes_over = _takes_over(context, adopt=options.adopt)
        proofs = []
        for remote in remotes.values():
            _plan_archive(context, remote, namespace, adopt=options.adopt)
            proofs.append(
                link.plan_link(
                    context,
                    primary,
                    remote,
                    namespace,
                    new_password=options.new_password,
                    adopt=options.adopt,
                )
            )
        if takes_over:  # last, so that a copy stays guarded until its link leads where it should
            primary.add(origin.BECOME_ORIGINAL)
        grants.plan_schemas(primary, remotes.values(), namespace, tables)
        scripts = [*remotes.values(), primary]
        if options.dry_run:
            context.report.script("\n".join(script.text() for script in scripts))
        else:
            primary.require_secrecy()
            for script in scripts:
                script.run(context.report)
            for proof in proofs:
                proof.finish()
            upgrade_reachable(context)
            for script in scripts:
                context.report.result(f"{script.own.label} is ready")
    if options.adopt:
        successors.relink_all(context, tables, options.relink, dry_run=options.dry_run)
    if options.move_keys and installation.version(context.primary, SCHEMA) == installation.VERSION:
        for found in (found for found in tables if found.kind == "p"):  # before any is changed
            archive = prospect.destination(context, found.config)
            is_set_up = archive and installation.version(context.session(archive), namespace)
            rehearses = bool(is_set_up) or not (options.dry_run or options.only_archive)
            keys.examine(context, observe(context, found), rehearse=rehearses)
    for found in tables:
        _prepare_table(context, found, options)


def _takes_over(context: Context, *, adopt: bool) -> bool:
    """Whether the primary is a copy that is to become the original. Raises if it must stay one."""
    primary = context.primary
    if installation.version(primary, SCHEMA) < installation.VERSION or not origin.is_copy(primary):
        return False
    linked = primary.value(
        "SELECT min(srvversion) FROM pg_foreign_server WHERE srvtype = 'archiver'"
    )
    if linked and not adopt:
        origin.refuse_local_copy(primary, linked)
    return True


def _plan_common(script: Script, schema: str) -> Any:
    have = script.own.row(load("setup/privileges", schema=schema))
    if have.publishes_all:
        obstacles.refuse(
            f"set up {script.own.label}", [Obstacle.PUBLISHES_ALL.error(have.publishes_all)]
        )
    role = ident(script.role)
    if not have.has_schema:
        script.add_admin(sql("CREATE SCHEMA {}", ident(schema)))
        script.add_admin(
            sql("ALTER SCHEMA {} OWNER TO {}", ident(schema), role),
            if_refused=f"{script.role} cannot own schema {schema}, so `uninstall` needs an admin",
        )
    if not have.owns_schema:
        script.add_admin(sql("GRANT ALL ON SCHEMA {} TO {}", ident(schema), role))
    if not have.temporary:
        script.add_admin(sql("GRANT TEMPORARY ON DATABASE {} TO {}", ident(have.database), role))
    if not have.monitors:
        warning = f"could not grant pg_monitor to {script.role}, which needs it to see standbys"
        script.add_admin(sql("GRANT pg_monitor TO {}", role), if_refused=warning)
    return have


def _plan_primary(context: Context, script: Script, tables: list[ConfiguredTable]) -> str:
    """Add the primary's steps to its script. Returns its namespace on the archives."""
    version, role = installation.version(script.own, SCHEMA), ident(script.role)
    have = _plan_common(script, SCHEMA)
    if context.config.archives and have.uses_fdw is None:
        schema = ident("public" if have.has_public else "pg_catalog")
        script.add_admin(sql("CREATE EXTENSION postgres_fdw SCHEMA {}", schema))
    if context.config.archives and not have.uses_fdw:
        script.add_admin(sql("GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO {}", role))
    grants.plan_roles(context, script, tables)
    fresh = f"archiver_{fingerprint(installation.identity(context), have.database_oid)}"
    namespace = installation.namespace(context) if version else fresh
    if migrations := installation.migrations(PRIMARY, namespace, version):
        script.add(join(migrations, ";\n"))
    if context.config.archives:
        plan_event_trigger(script)
    # Ahead of need, but only where it takes a superuser to restore a dump anyway.
    is_superuser = script.admin.value("SELECT current_setting('is_superuser')::boolean")
    if any(t.config.rollups for t in tables) or (context.config.archives and is_superuser):
        plan_rollups_trigger(script)
    if context.config.archives and is_superuser:
        procedures.plan_carry_statistics(script)
    plan_clustering(script, tables)
    procedures.plan_forget_statistics(script, SCHEMA)
    if not backups.owner_enters_schema(script.own):
        script.add_admin(backups.ADMIT_OWNER, if_refused="pg_dump fails for the database's owner")
    if version and not backups.log_is_open(script.own):
        script.add(backups.REOPEN_LOG)
    return namespace


def _plan_archive(context: Context, script: Script, namespace: str, *, adopt: bool) -> None:
    session, ours, role = script.own, installation.identity(context), ident(script.role)
    version = installation.version(session, namespace)
    if version and not adopt:
        installation.refuse_stranger(session, namespace, ours)
    obstacles.refuse(
        "set up",
        obstacles.of_server(session.label, servers.facts(session), servers.facts(context.primary)),
    )
    have = _plan_common(script, namespace)
    steps = installation.migrations(session.server, namespace, version)
    if not version or installation.served(session, namespace) != ours:
        steps.append(installation.adopt(namespace, ours))
    if steps:
        script.add(join(steps, ";\n"))
    procedures.plan_forget_statistics(script, namespace)
    types = "tables with enums, domains or composite types need those made there by hand"
    if not have.creates_schemas:
        grant = sql("GRANT CREATE ON DATABASE {} TO {}", ident(have.database), role)
        script.add_admin(grant, if_refused=types)
    if have.has_public and not have.creates_in_public:
        script.add_admin(sql("GRANT CREATE ON SCHEMA public TO {}", role), if_refused=types)
    if not have.checkpoints:
        warning = f"could not grant pg_checkpoint to {script.role}; sizes will be apparent ones"
        script.add_admin(sql("GRANT pg_checkpoint TO {}", role), if_refused=warning)
    if have.file_extend_method not in (None, "write_zeros"):
        script.add_admin(
            raw("ALTER SYSTEM SET file_extend_method = write_zeros"),
            if_refused="could not set file_extend_method = write_zeros, so moves will run CLUSTER",
        )
        script.add_admin(raw("SELECT pg_reload_conf()"), if_refused="could not reload its settings")


def _prepare_table(context: Context, found: ConfiguredTable, options: InitOptions) -> None:
    report = context.report
    if found.kind != "p":
        report.step(f"{found.name} is not partitioned yet; `archiver partition` converts it")
    elif options.dry_run and installation.version(context.primary, SCHEMA) < installation.VERSION:
        if options.move_keys:
            report.script("-- Then move the keys with `archiver init --move-keys`.\n")
    elif options.dry_run:
        plan = keys.move_down_statements if options.move_keys else keys.move_up_statements
        if options.move_keys or options.restore_keys:
            statements = plan(context, observe(context, found))
            lines = join(statements, ";\n").as_string().splitlines()
            report.script(
                "".join(f"-- {line}\n" for line in ["archiver itself then runs:", *lines])
            )
    elif options.move_keys or options.restore_keys:
        with claiming_table(context, found.name, found.oid):
            (keys.move_down if options.move_keys else keys.move_up)(
                context, observe(context, found)
            )
    elif context.config.archives and keys.hinder_archiving(context, observe(context, found)):
        report.step(f"{found.name} has a key; archiving it needs `archiver init --move-keys`")
