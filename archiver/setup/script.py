"""Set-up statements that are either run or printed for a DBA, so that the two cannot differ."""

from dataclasses import dataclass, field

from psycopg import errors

from archiver.db import DatabaseError, Session
from archiver.db.sql import Sql, ident, load, raw, sql
from archiver.report import Reporter

# A psql variable in print; when run, the secret takes its place inside the server.
PASSWORD = raw(":'link_password'")


_REFUSALS = (errors.InsufficientPrivilege, errors.FeatureNotSupported, errors.InvalidGrantOperation)


@dataclass(frozen=True)
class Step:
    statement: Sql
    as_admin: bool
    secret: str | None = None
    if_refused: str = ""  # a warning, for a step that we can do without


@dataclass
class Script:
    """The steps for one server, each taken by our own role or by the admin."""

    own: Session
    admin: Session
    steps: list[Step] = field(default_factory=list)

    @property
    def role(self) -> str:
        return str(self.own.value("SELECT current_user"))

    def add(self, statement: Sql, *, secret: str | None = None) -> None:
        self.steps.append(Step(statement, False, secret))

    def add_admin(self, statement: Sql, *, secret: str | None = None, if_refused: str = "") -> None:
        self.steps.append(Step(statement, True, secret, if_refused))

    def run(self, report: Reporter) -> None:
        for step in self.steps:
            session = self.admin if step.as_admin else self.own
            try:
                if step.secret is None:
                    session.execute(step.statement)
                else:
                    _run_secretly(session, step.statement, step.secret)
            except DatabaseError as error:
                if not (step.if_refused and error.is_a(*_REFUSALS)):
                    raise
                report.warning(f"{session.label}: {step.if_refused}")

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
    with session.transaction(), session.translating():
        session.execute("CREATE TEMP TABLE archiver_secret (value text) ON COMMIT DROP")
        with session.connection.cursor().copy("COPY pg_temp.archiver_secret FROM STDIN") as copy:
            copy.write_row([secret])
        body = load("setup/with_secret", statement=statement.as_string(), mark=PASSWORD.as_string())
        session.execute(sql("DO {}", body.as_string()))
