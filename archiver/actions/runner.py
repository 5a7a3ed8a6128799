"""Working through a list of actions, so that one failure stops as little else as it can."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from archiver.actions.base import Action
from archiver.actions.create import Create
from archiver.changes.cutover import retry_when_disturbed
from archiver.db import PRIMARY, Context, UnreachableError, with_primary
from archiver.db.locks import claiming_table
from archiver.db.standbys import await_standbys, wal_position
from archiver.errors import ArchiverError, BusyError
from archiver.report import plural, size
from archiver.tables.model import ConfiguredTable
from archiver.tables.observe import observe

# Every action gets its turn. But once this many in a row have waited in vain for a table's locks,
# the others wait only briefly, or a locked table with hundreds of partitions would take all night.
TIMEOUTS_AT_FULL_PATIENCE = 2
SHORT_PATIENCE = 1.0


@dataclass
class Runner:
    """Carries out or previews actions, and collects what was done, postponed and refused."""

    context: Context
    dry_run: bool = False
    stop_at: float | None = None  # on the monotonic clock: start no heavy work after it
    errors: list[ArchiverError] = field(default_factory=list)
    done: list[Action] = field(default_factory=list)
    closed: set[str] = field(default_factory=set)  # archives that are out of reach
    _lock_timeouts: Counter[int] = field(default_factory=Counter)  # in a row, by table
    postponed: dict[str, int] = field(default_factory=dict)

    @property
    def exit_code(self) -> int:
        return max((error.exit_code for error in self.errors), default=0)

    def fail(self, *errors: ArchiverError) -> None:
        """Report errors, each only once, and count them towards the exit code."""
        for error in errors:
            if str(error) not in map(str, self.errors):
                self.errors.append(error)
                self.context.report.error(error)

    def lock(self, stack: ExitStack, tables: Iterable[ConfiguredTable]) -> list[ConfiguredTable]:
        """The tables that no other archiver is working on; ours until the stack closes."""
        locked = []
        for found in tables:
            try:
                if not self.dry_run:
                    stack.enter_context(claiming_table(self.context, found.name, found.oid))
                locked.append(found)
            except BusyError as error:
                self.fail(error)
        return locked

    def execute(self, planned: Sequence[Action], jobs: int = 1) -> None:
        """Work through the actions in order, on up to `jobs` tables at a time."""
        if jobs == 1 or self.dry_run:
            self._in_turn(self.context, planned)
        else:
            self._in_turn(self.context, [a for a in planned if type(a) is Create])
            self._side_by_side([a for a in planned if type(a) is not Create], jobs)
        for reason, count in self.postponed.items():
            self.context.report.warning(f"left {plural(count, 'action')} for later: {reason}")

    def _side_by_side(self, planned: Sequence[Action], jobs: int) -> None:
        by_table: dict[int, list[Action]] = {}
        for action in planned:
            by_table.setdefault(action.table.configured.oid, []).append(action)
        main = self.context
        contexts = [Context(main.config, main.report, main.now) for _ in by_table]

        def work(context: Context, its_actions: list[Action]) -> None:
            with context:
                self._in_turn(context, its_actions)

        with ThreadPoolExecutor(jobs) as pool:
            try:
                list(pool.map(work, contexts, by_table.values()))
            except BaseException:
                for context in contexts:
                    context.interrupt()
                raise

    def _in_turn(self, context: Context, planned: Sequence[Action]) -> None:
        for action in planned:
            oid, patience = action.table.configured.oid, context.config.primary.lock_patience
            is_locked = self._lock_timeouts[oid] >= TIMEOUTS_AT_FULL_PATIENCE
            context.lock_patience = min(patience, SHORT_PATIENCE) if is_locked else patience
            with ExitStack() as begun:  # so that a failure is reported as the action's
                try:
                    if reason := self._reason_to_wait(context, action):
                        self.postponed[reason] = self.postponed.get(reason, 0) + 1
                        continue
                    begun.enter_context(
                        context.report.action(action.verb, str(action.table.name), action.period)
                    )
                    report = retry_when_disturbed(
                        context, partial(self._carry_out, context, action)
                    )
                    context.report.result(report)
                    self._lock_timeouts[oid] = 0
                except ArchiverError as error:
                    self._report_failure(context, action, error)

    def _carry_out(self, context: Context, action: Action) -> str:
        """Preview or execute an action, after the same checks. Returns the line to report."""
        table = observe(context, action.table.configured)
        action.check(context, table)
        if self.dry_run:
            notes = [action.reason, size(action.bytes) if action.bytes else ""]
            note = "; ".join(filter(None, [*notes, *action.preview(context, table)]))
            return f"would {action.verb} {action.label}{action.destination}: {note}"
        note = action.execute(context, table)
        self.done.append(action)
        return action.done.format(action.label) + action.destination + (note and f": {note}")

    def _report_failure(self, context: Context, action: Action, error: ArchiverError) -> None:
        if action.label not in error.message and not isinstance(error, UnreachableError):
            error.message = f"{action.label}: {error.message}"
        if isinstance(error, BusyError):
            self._lock_timeouts[action.table.configured.oid] += 1
        self._survive(context, error)

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """For work beside the actions: its failure is reported, and stops nothing else."""
        try:
            yield
        except ArchiverError as error:
            self._survive(self.context, error)

    def _survive(self, context: Context, error: ArchiverError) -> None:
        if isinstance(error, UnreachableError):
            if error.server is PRIMARY:  # with the primary we have lost our advisory locks
                raise error
            self.closed.add(error.server)
        self.fail(error)
        context.reset()

    def _reason_to_wait(self, context: Context, action: Action) -> str:
        if closed := action.archives & self.closed:
            return f"archive {closed.pop()} is out of reach"
        if self.dry_run:
            return ""
        if action.heavy and self.stop_at is not None and time.monotonic() > self.stop_at:
            return "--max-duration is over"
        if (reason := action.waits_for(context)) or not action.heavy:
            return reason
        for server in with_primary(action.archives):
            position = wal_position(context, server) - context.config.primary.max_standby_lag
            lagging = f"the standbys of {context.session(server).label} lag"
            if lagging in self.postponed or await_standbys(context, server, position):
                return lagging
        return ""
