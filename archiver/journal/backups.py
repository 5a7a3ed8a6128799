"""Keeping pg_dump working for the owner of the primary's database.

pg_dump needs to read every table in our schema. The journal holds no rows of the application, and
the owner may read it: see sql/routines/primary/backups.sql. A table that we build or keep there can
be read only by the owner of the table that it came from. That leaves the log, which is shared.
"""

from archiver.db import Session
from archiver.db.sql import raw

ADMIT_OWNER = raw("GRANT USAGE ON SCHEMA archiver TO pg_database_owner")
# Once rows that the owner may not read are about to be logged, this closes the log to the owner.
GUARD_LOG = raw("CALL archiver.share_log(may_open => false)")
REOPEN_LOG = raw("CALL archiver.share_log(may_open => true)")


def owner_enters_schema(session: Session) -> bool:
    return bool(
        session.value(
            "SELECT has_schema_privilege(datdba, to_regnamespace('archiver'), 'USAGE')"
            " FROM pg_database WHERE datname = current_database()"
        )
    )


def log_is_open(session: Session) -> bool:
    query = "SELECT has_table_privilege('pg_database_owner', 'archiver.log', 'SELECT')"
    return bool(session.value(query))
