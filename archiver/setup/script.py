"""Set-up statements that are either run or printed for a DBA, so that the two cannot differ."""

from collections.abc import Callable
from dataclasses import dataclass, field

from psycopg import errors

from archiver.db import DatabaseError, Session
from archiver.db.sql import Sql, ident, load, raw, sql
from archiver.errors import ArchiverError
from archiver.report import Reporter

# A psql variable in print; when run, the secret takes its place inside the server.
PASSWORD = raw(":'link_password'")


_REFUSALS = (errors.InsufficientPrivilege, errors.FeatureNotSupported, errors.InvalidGrantOperation)
# pg_stat_statements keeps the text of such a statement whole, even if it was built in the server.
_IS_TRACKED = (
    "SELECT current_setting('pg_stat_statements.track', true) = 'all'"
    " AND current_setting('pg_stat_statements.track_utility', true) IS DISTINCT FROM 'off'"
)
_UNRECORDED = {
    "pg_stat_statements.track_utility": "off",
    "log_statement": "none",
    "log_min_error_statement": "panic",
    "log_min_duration_statement": "-1",
}


@dataclass(frozen=True)
class Step:
    statement: Sql
    as_admin: bool
    secret: str | None = None
    if_refused: str = ""  # a warning, for a step that we can do without
    proof: Callable[[Session], object] | None = None  # if it raises, the step is undone


@dataclass
class Script:
    """The steps for one server, each taken by our own role or by the admin."""

    own: Session
    admin: Session
    steps: list[Step] = field(default_factory=list)

    @property
    def role(self) -> str:
        return str(self.own.value("SELECT current_user"))

    def add(
        self,
        statement: Sql,
        *,
        secret: str | None = None,
        proof: Callable[[Session], object] | None = None,
    ) -> None:
        self.steps.append(Step(statement, False, secret, proof=proof))

    def add_admin(self, statement: Sql, *, secret: str | None = None, if_refused: str = "") -> None:
        self.steps.append(Step(statement, True, secret, if_refused))

    def require_secrecy(self) -> None:
        """Raise if a password that our own role sets would show in pg_stat_statements."""
        for step in self.steps:
            if step.secret and not step.as_admin and self._untracked(step) is None:
                raise ArchiverError(
                    f"pg_stat_statements would show the link's password on {self.own.label}",
                    detail="It tracks all statements, and our role may not turn that off."
                    " Nothing was changed.",
                    hint="pass a superuser as --primary-admin",
                )

    def _untracked(self, step: Step) -> tuple[Session, list[Sql]] | None:
        """A session for a step with a secret, and what to begin its transaction with."""
        session = self.admin if step.as_admin else self.own
        if not session.value(_IS_TRACKED):
            return session, []
        preamble = [raw("SET LOCAL pg_stat_statements.track_utility = off")]
        if not step.as_admin:
            preamble.append(sql("SET LOCAL ROLE {}", ident(self.role)))
        try:
            with self.admin.transaction(rollback=True):
                self.admin.run(*preamble)
        except DatabaseError as error:
            if not error.is_a(*_REFUSALS):
                raise
            return None
        return self.admin, preamble

    def _take(self, step: Step) -> None:
        session, preamble = self.admin if step.as_admin else self.own, list[Sql]()
        if step.secret is None and step.proof is None:
            session.execute(step.statement)  # some cannot run in a transaction
            return
        if step.secret:
            # After `require_secrecy`, at worst the hash of a random password is tracked.
            session, preamble = self._untracked(step) or (session, preamble)
        with session.transaction():
            session.run(*preamble)
            if step.secret:
                _run_secretly(session, step.statement, step.secret)
            else:
                session.execute(step.statement)
            if step.proof:
                step.proof(session)

    def run(self, report: Reporter) -> None:
        for step in self.steps:
            try:
                self._take(step)
            except DatabaseError as error:
                if not (step.if_refused and error.is_a(*_REFUSALS)):
                    raise
                report.warning(f"{self.own.label}: {step.if_refused}")

    def text(self) -> str:
        """The same steps, for psql."""
        database = ident(self.own.value("SELECT current_database()")).as_string()
        lines = [
            f"-- On {self.own.label}, in database {database}, as a superuser:".replace("\n", " ")
        ]
        if not self.steps:
            return f"{lines[0]} nothing to do.\n"
        if any(step.secret for step in self.steps):
            lines.append(
                "-- Use psql, with the same new password in this variable on both servers."
            )
            lines.append(r"\getenv link_password ARCHIVER_LINK_PASSWORD")
            lines += (f"SET {name} = {value};" for name, value in _UNRECORDED.items())
        as_admin = True
        for step in [*self.steps, Step(raw(""), as_admin=True)]:
            if step.as_admin != as_admin:
                as_admin = step.as_admin
                lines.append(
                    "RESET ROLE;" if as_admin else f"SET ROLE {ident(self.role).as_string()};"
                )
            if statement := step.statement.as_string().strip():
                lines.append(statement + ";")
        return "\n".join(lines) + "\n"


def _run_secretly(session: Session, statement: Sql, secret: str) -> None:
    """Statements and their parameters can reach the server's log. COPY data does not."""
    with session.translating():
        session.execute("CREATE TEMP TABLE archiver_secret (value text) ON COMMIT DROP")
        with session.connection.cursor().copy("COPY pg_temp.archiver_secret FROM STDIN") as copy:
            copy.write_row([secret])
        body = load("setup/with_secret", statement=statement.as_string(), mark=PASSWORD.as_string())
        session.execute(sql("DO {}", body.as_string()))
