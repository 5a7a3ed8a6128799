"""Starting and stopping the trigger that logs the application's writes to a table."""

from archiver.db import PRIMARY, Context, ServerId, Session
from archiver.db.locks import with_locks
from archiver.db.sql import Name, sql
from archiver.journal import backups
from archiver.journal.log import Log


def start(context: Context, log: Log, server: ServerId, relation: Name) -> str | None:
    """Log every change from now on. Returns the trigger's state, for comparing later."""

    def attach(session: Session) -> str | None:
        log.attach(session, relation)
        if server is PRIMARY:
            session.execute(backups.GUARD_LOG)
        return log.state(session)

    doing = f"starting to log the writes to {relation}"
    return with_locks(context, doing, [relation], attach, server=server, mode="SHARE ROW EXCLUSIVE")


def stop(context: Context, log: Log, server: ServerId, patience: float | None = None) -> None:
    """Remove the trigger, if it is there, and its entries."""
    session = context.session(server)
    if relation := log.attached_to(session):
        with_locks(
            context,
            f"removing our trigger from {relation}",
            [relation],
            lambda locked: locked.run(log.detach(relation)),
            server=server,
            patience=patience,
        )
    session.execute(log.discard())


def log_existing_rows(session: Session, log: Log, relation: Name) -> None:
    """Make all that a table holds the first batch of changes."""
    fill = "INSERT INTO {log} SELECT {tag}, 1, textin(record_out(t.*)) FROM {table} AS t"
    with session.transaction(one_snapshot=True):
        session.run(log.discard(), sql(fill, log=log.table, tag=log.tag, table=relation))
