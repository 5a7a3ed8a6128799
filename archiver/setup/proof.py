"""Showing that a link works, and leads to the right archive, before it is put to use."""

from dataclasses import dataclass

from archiver.archive import link
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session, UnreachableError
from archiver.db.sql import Name, Sql, ident, sql
from archiver.errors import ArchiverError
from archiver.journal import installation, origin
from archiver.journal.installation import SCHEMA
from archiver.journal.origin import BrokenLinkError, MisdirectedLinkError
from archiver.report import plural

_PROBE = Name(SCHEMA, "probe")
_CREATE_PROBE = (
    "CREATE FOREIGN TABLE {probe} ({columns}) SERVER {server}"
    " OPTIONS (schema_name {schema}, table_name {remote})"
)


@dataclass
class LinkProof:
    """The tests that `init` puts one link to."""

    context: Context
    archive: str
    namespace: str
    # Whether this server is known to be the primary. If not, its address has to show that.
    trusted: bool

    def __call__(self, session: Session) -> None:
        """Read the archive as an application would, with the link as `session` sees it."""
        remote = self.context.session(self.archive)
        has_view = installation.version(remote, self.namespace) == installation.VERSION
        columns = "server text, address inet, may_write boolean" if has_view else "version integer"
        create = sql(
            _CREATE_PROBE,
            probe=_PROBE,
            columns=sql(columns),
            server=ident(origin.link_name(self.archive)),
            schema=self.namespace,
            remote="link" if has_view else "installation",
        )
        try:
            with session.transaction(rollback=True):
                session.execute(create)
                link.probe(session, _PROBE)
                view = origin.look(session, remote, self.namespace, _PROBE) if has_view else None
        except UnreachableError:
            raise
        except DatabaseError as error:
            raise origin.broken_link(self.archive, self.namespace, error) from error
        if view and not self.trusted:
            origin.refuse_address(self.archive, view)
            self.trusted = True

    def after(self, *changes: Sql) -> None:
        """The same, as it would be after some changes. They are undone."""
        session = self.context.session(PRIMARY, Purpose.HELPER)
        session.close()  # postgres_fdw would reuse a connection made with an old password
        with session.transaction(rollback=True):
            session.run(*changes)
            self(session)

    def require_tables(self, *, moves: bool, adopt: bool) -> None:
        """Raise if the dsn leads to a server without the primary's tables, and not the present one.

        `moves` says that the link is to get another address.
        """
        primary, remote = self.context.primary, self.context.session(self.archive)
        query = "SELECT name FROM archiver.copies WHERE archive = {} AND state <> 'trash'"
        names = primary.column(sql(query, self.archive))
        query = "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace({})"
        present = set(remote.column(sql(query, self.namespace)))
        if not (missing := sorted(set(names) - present)):
            return
        if "contents" in present:
            # A primary that has gone back in time may find its tables under other names.
            has_others = sql("SELECT EXISTS (TABLE {})", Name(self.namespace, "contents"))
            if not moves or (adopt and remote.value(has_others)):
                return
        raise ArchiverError(
            f"the dsn of archive {self.archive} leads to a database that lacks {len(missing):,} of"
            f" the {plural(len(names), 'table')} that the primary has there",
            detail=f"One is {missing[0]}. Nothing was changed.",
            hint="correct the dsn, or restore the archive there first; a new, empty archive needs"
            " a new name in the configuration",
        )

    def finish(self) -> None:
        """Prove the link as `init` has left it, and have the archive accept its address."""
        self.after()
        origin.register(self.context, self.archive, self.namespace, afresh=True)

    def before_changing(self, changes: list[Sql], *, logs_in_anew: bool, resets: bool) -> None:
        """Raise if changing a link that is in use would break it, as far as that can be known yet.

        With `logs_in_anew` it gets a new password, so the old one need not work where it is to
        lead. `resets` says that the archive's role is there already, and would lose its password.
        """
        try:
            self.after()
            in_order = True
        except MisdirectedLinkError:
            if not changes:
                raise
            in_order = False
        except BrokenLinkError:
            in_order = False
        try:
            if changes:
                self.after(*changes)
        except BrokenLinkError as error:
            if in_order or not logs_in_anew:
                error.detail += "\nNothing was changed."
                raise
        if resets and not self.trusted:
            raise ArchiverError(
                f"the link to archive {self.archive} does not work, so nothing shows that this"
                " server is the primary and not a copy of it",
                detail="A new password would lock the primary out. Nothing was changed.",
                hint="if this is the primary, add --adopt",
            )
