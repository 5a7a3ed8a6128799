"""The stronger logins that `init` and `uninstall` may be given."""

from contextlib import ExitStack, closing

from psycopg.conninfo import make_conninfo

from archiver.db import Session, UnreachableError
from archiver.errors import ArchiverError
from archiver.journal import installation
from archiver.setup.script import Script

_WHICH_SERVER = "SELECT system_identifier FROM pg_control_system()"


def open_script(stack: ExitStack, own: Session, *admin_dsns: str | None) -> Script:
    """An empty script for a server, whose admin is the first of these that leads to it, if any.

    The admin works in our database, whichever one its DSN names.
    """
    installation.require_leader(own)
    if not (given := [dsn for dsn in admin_dsns if dsn is not None]):
        return Script(own, own)
    failure = ArchiverError(
        f"the admin DSN leads to another server than {own.label}",
        hint="correct it; each archive needs its own, which `init` takes with --archive NAME",
    )
    for dsn in given:
        ours = make_conninfo(dsn, dbname=own.value("SELECT current_database()"))
        admin = stack.enter_context(closing(Session(own.server, ours)))
        try:
            if admin.value(_WHICH_SERVER) == own.value(_WHICH_SERVER):
                return Script(own, admin)
        except UnreachableError as error:
            error.hint = "check the address, user and password in the admin's DSN"
            failure = error
    raise failure
