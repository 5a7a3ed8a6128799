"""What every action has. To add one, subclass Action in a module of this package."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from dateutil.relativedelta import relativedelta

from archiver.archive.overview import TableState
from archiver.config import Config
from archiver.db import Context
from archiver.journal.records import ArchivedTable
from archiver.periods import BEGINNING, END, Span
from archiver.tables.model import Partition, Table

ASKED = "as asked"
WHOLE_TABLE = Span(BEGINNING, END)


@dataclass(frozen=True)
class Night:
    """All that decides what is due for one table."""

    state: TableState
    config: Config
    now: datetime

    @property
    def table(self) -> Table:
        return self.state.table

    def is_past(self, span: Span, age: relativedelta | None) -> bool:
        return self.table.calendar.is_past(span, age, self.now)

    def partitions(self, *, expired: bool = False) -> Iterator[Partition]:
        """Those that a run looks after: the ones that it keeps, or the ones past drop_after."""
        for p in self.table.partitions:
            ours = p.tier not in ("foreign", "offline") and not (p.detaching or p.is_group)
            if ours and self.is_past(p.span, self.table.config.drop_after) == expired:
                yield p


@dataclass(frozen=True)
class Action(ABC):
    """One thing to do to a table, or to its partition of `span`.

    `table` is as it was when the action was planned. The runner observes it afresh, and calls
    `check` and then either `preview` or `execute`.
    """

    verb: ClassVar[str]  # as in "would VERB public.history 2018-01"
    done: ClassVar[str]  # the report of success, with {} for the label
    priority: ClassVar[int] = 0  # in a nightly run, the lowest goes first
    heavy: ClassVar[bool] = False  # it waits for standbys, and yields to --max-duration
    reported_if_overdue: ClassVar[bool] = False  # by `check`

    table: Table
    span: Span = WHOLE_TABLE
    reason: str = ASKED

    @classmethod
    def due(cls, night: Night) -> Iterable["Action"]:
        """Those that a nightly run should carry out. Pure."""
        return ()

    def expected(self, table: Table) -> Table:
        """The table as later actions of the same run will find it, if that matters to them."""
        return table

    def waits_for(self, context: Context) -> str:
        """Why it must be left for a later run, if it must. A dry run does not ask."""
        return ""

    def check(self, context: Context, table: Table) -> None:  # noqa: B027
        """Raise whatever would be refused."""

    def preview(self, context: Context, table: Table) -> list[str]:
        """Remarks for a dry run."""
        return []

    @abstractmethod
    def execute(self, context: Context, table: Table) -> str:
        """Do it. Returns a remark for the report, which may be empty."""

    @property
    def label(self) -> str:
        return str(self.table.name) if self.span == WHOLE_TABLE else self.table.label(self.span)

    @property
    def period(self) -> str | None:
        return None if self.span == WHOLE_TABLE else self.table.calendar.label(self.span)

    @property
    def destination(self) -> str:
        """What follows the label in a report."""
        return ""

    @property
    def partition(self) -> Partition | None:
        return self.table.find(self.span)

    @property
    def archived(self) -> ArchivedTable | None:
        """The archived table that it starts from."""
        return self.partition.archived if self.partition else None

    @property
    def bytes(self) -> int:
        local = self.partition and self.partition.bytes
        return local or (self.archived and self.archived.apparent_bytes) or 0

    @property
    def archives(self) -> set[str]:
        """Those that must be up."""
        return {self.archived.archive} if self.archived else set()

    @property
    def rank(self) -> tuple[int, int]:
        return self.priority, 0
