"""The log of row changes that each server keeps, and the triggers that write it."""

from dataclasses import dataclass

from archiver.db import PRIMARY, Session
from archiver.db.sql import Name, Sql, ident, raw, sql, when
from archiver.journal.installation import SCHEMA
from archiver.journal.records import Location


@dataclass(frozen=True)
class Log:
    """The entries with one tag."""

    schema: str
    tag: str

    @classmethod
    def of_attempt(cls, attempt: str, live: Location | None = None) -> "Log":
        """What has changed in a table, by default on the primary, since its copy began."""
        schema = live.relation.schema if live and live.server is not PRIMARY else SCHEMA
        return cls(schema, attempt)

    @property
    def trigger(self) -> str:
        return f"archiver_log_{self.tag}"

    @property
    def entries(self) -> Sql:
        """A FROM item with its WHERE clause."""
        return sql("{} WHERE tag = {}", self.table, self.tag)

    @staticmethod
    def decoded(entries: Sql, row_type: Name) -> Sql:
        """A FROM item with the columns of `row_type`, and each entry's sign as archiver_n."""
        return sql(
            "(SELECT sign AS archiver_n, logged.* FROM (SELECT sign, image FROM {}) AS e,"
            " unnest(ARRAY[e.image::{}]) AS logged) AS decoded",
            entries,
            row_type,
        )

    @property
    def table(self) -> Name:
        return Name(self.schema, "log")

    def attach(self, session: Session, relation: Name) -> None:
        """Start logging a table's changes, or those that a view's own trigger has carried out."""
        query = "SELECT relkind = 'v' FROM pg_class WHERE oid = {name}::regclass"
        is_view = session.value(sql(query, name=relation.quoted))
        session.run(
            sql(
                "CREATE TRIGGER {name} {timing} INSERT OR UPDATE OR DELETE ON {relation}"
                " FOR EACH ROW EXECUTE FUNCTION {function}({tag}){always}",
                name=ident(self.trigger),
                timing=raw("INSTEAD OF" if is_view else "AFTER"),
                relation=relation,
                function=Name(self.schema, "log_change"),
                tag=self.tag,
                always=when(
                    not is_view,
                    "; ALTER TABLE {} ENABLE ALWAYS TRIGGER {}",
                    relation,
                    ident(self.trigger),
                ),
            )
        )

    def detach(self, relation: Name) -> Sql:
        return sql("DROP TRIGGER IF EXISTS {} ON {}", ident(self.trigger), relation)

    def attached_to(self, session: Session) -> Name | None:
        """The relation that has this log's trigger."""
        found = session.row(
            sql(
                "SELECT nspname, relname FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid"
                " JOIN pg_namespace n ON n.oid = c.relnamespace WHERE tgname = {}",
                self.trigger,
            )
        )
        return Name(*found) if found else None

    def state(self, session: Session) -> str | None:
        """Changes if the trigger is dropped or disabled, even for a moment."""
        query = "SELECT concat_ws(' ', xmin, tgenabled) FROM pg_trigger WHERE tgname = {name}"
        state: str | None = session.value(sql(query, name=self.trigger))
        return state

    def is_empty(self, session: Session) -> bool:
        return not session.has_rows(self.entries)

    def discard(self) -> Sql:
        """Delete the entries that the transaction can see."""
        return sql("DELETE FROM {}", self.entries)
