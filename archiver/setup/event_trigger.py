"""The part of `init` that lets migrations reach the archive, and grants the rollups.

Only a superuser can create an event trigger. Its function is ours, so upgrades need none.
"""

from archiver.db.sql import ident, join, load, sql
from archiver.rollups.tables import EVENT_TRIGGER
from archiver.setup.script import Script


def plan_event_trigger(script: Script) -> None:
    tags = ("ALTER TABLE", "ALTER FOREIGN TABLE", "ALTER TYPE")
    without = "run `archiver sync` straight after each migration"
    _plan(script, "archiver_follow", tags, "follow_migration", without)


def plan_rollups_trigger(script: Script) -> None:
    without = "a REVOKE on a table reaches its rollups only with the next run"
    _plan(script, EVENT_TRIGGER, ("GRANT", "REVOKE", "ALTER TABLE"), "follow_privileges", without)


def _plan(script: Script, name: str, tags: tuple[str, ...], function: str, without: str) -> None:
    if not (fires := script.own.value(load("setup/event_trigger", name=name))):
        create = sql(
            "CREATE EVENT TRIGGER {} ON ddl_command_end WHEN TAG IN ({})"
            " EXECUTE FUNCTION archiver.{}()",
            ident(name),
            join(sql("{}", tag) for tag in tags),
            ident(function),
        )
        enable = sql("ALTER EVENT TRIGGER {} ENABLE ALWAYS", ident(name))
        script.add_admin(
            join([create, enable], ";\n") if fires is None else enable,
            if_refused="could not install the event trigger, which takes a superuser; without it, "
            + without,
        )
