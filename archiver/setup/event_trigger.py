"""The part of `init` that lets migrations reach the archive."""

from archiver.db.sql import load, raw
from archiver.setup.script import Script

_CREATE = (
    "CREATE EVENT TRIGGER archiver_follow ON ddl_command_end"
    " WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE')"
    " EXECUTE FUNCTION archiver.follow_migration();\n"
)
_ENABLE = "ALTER EVENT TRIGGER archiver_follow ENABLE ALWAYS"


def plan_event_trigger(script: Script) -> None:
    """Only a superuser can create it. Its function is ours, so upgrades need none."""
    if not (fires := script.own.value(load("setup/event_trigger"))):
        script.add_admin(
            raw(_CREATE + _ENABLE if fires is None else _ENABLE),
            if_refused="could not install the event trigger, which takes a superuser; without it,"
            " run `archiver sync` straight after each migration",
        )
