"""Catching up: carrying logged changes from the source to the target."""

from collections.abc import Callable
from dataclasses import replace

from archiver.archive.layouts.base import CHANGES, Layout, image
from archiver.archive.projection import Projection
from archiver.catalog.digest import Digest, digest
from archiver.db import Session
from archiver.db.pipe import pipe
from archiver.db.sql import Name, idents, join, load, raw, sql
from archiver.errors import DamageError
from archiver.journal.log import Log
from archiver.schema import ddl

SMALL_BATCH = 100
MAX_ROUNDS = 20
PAGES_PER_PART = 32

_INBOX = raw("pg_temp.archiver_inbox")


class Replay:
    """Applies the entries of a log to a layout's table, a batch at a time.

    Each batch leaves the log only after the target has committed it. A failure in between would
    apply it twice, so after any failure the attempt is abandoned; unless both ends are one session,
    where a batch is one transaction.
    """

    def __init__(
        self,
        log: Log,
        source: Session,
        projection: Projection,
        target: Session,
        layout: Layout,
        *,
        skip_duplicates: bool = False,
        record: Callable[[Digest], None] = lambda applied: None,
    ) -> None:
        """`record` is told the digest of each batch, within the target's transaction."""
        self._record = record
        self._log, self._source = log, source
        self._projection = replace(projection, lacks_types=False)  # it is applied on the target
        self._target, self._layout = target, layout
        self._skip_duplicates = skip_duplicates
        self.applied = Digest()
        self.changes = 0
        self.skipped = 0
        target.execute(
            load(
                "changes/replay_tables",
                logged=projection.logged_columns,
                columns=join(map(ddl.typed, layout.columns)),
            )
        )

    def catch_up(self) -> None:
        """Replay until the backlog is small, or has stopped shrinking."""
        for _ in range(MAX_ROUNDS):
            size = self.batch()
            if size <= SMALL_BATCH:
                return
            self._layout.after_large_batch(self._target)
            if size > 100 * SMALL_BATCH:  # spare the last batch a walk over the dead entries
                self._source.execute(sql("VACUUM (TRUNCATE false) {}", self._log.table))

    def batch(self) -> int:
        """Apply every committed entry. Returns the number of distinct rows that changed."""
        if self._log.is_empty(self._source):
            return 0
        with self._source.transaction(), self._target.transaction():
            size = self._fetch()
            self._apply()
        self.changes += size
        return size

    def _fetch(self) -> int:
        # One statement sees whole transactions, so a batch leads from one real state to another.
        if self._source is self._target:
            into = sql("INSERT INTO {}", _INBOX)
            take = load("changes/take_batch", entries=self._log.entries, into=into)
            size = self._target.execute(take).rowcount
        else:
            take = load("changes/take_batch", entries=self._log.entries, into=raw(""))
            size = pipe(self._source, take, self._target, _INBOX)
        logged = Log.decoded(_INBOX, Name("pg_temp", "archiver_logged"))
        self._target.execute(
            load(
                "changes/net_changes",
                columns=idents(column.name for column in self._layout.columns),
                image=image(self._layout.columns),
                rows=self._projection.over(logged, "archiver_n"),
            )
        )
        return size

    def _apply(self) -> None:
        target, layout = self._target, self._layout
        if self._skip_duplicates:
            self.skipped -= target.execute(load("changes/forget_skipped")).rowcount
        count = "SELECT coalesce(-sum(archiver_n), 0) FROM {changes} WHERE archiver_n < 0"
        if wanted := target.value(sql(count, changes=CHANGES)):
            target.execute(sql("ANALYZE {}", CHANGES))
            if (removed := layout.remove(target)) != wanted:
                raise DamageError(
                    f"the copy has {removed:,} of the {wanted:,} rows that were deleted meanwhile",
                    hint="nothing was lost; run the same command again",
                )
        if self._skip_duplicates:
            self._insert_or_skip()
        else:
            target.execute(layout.insert())
        applied = digest(target, sql("{}", CHANGES), layout.columns, "archiver_n")
        self._record(applied)
        self.applied += applied

    def _insert_or_skip(self) -> None:
        """A part at a time, or the search for each key would read all the rows added before it."""
        target, layout = self._target, self._layout
        pages = int(target.value(load("layouts/pages", table=CHANGES.quoted)))
        for first in range(0, pages, PAGES_PER_PART):
            if first:
                layout.after_large_batch(target)
            part = sql("ctid >= {} AND ctid < {}", f"({first},0)", f"({first + PAGES_PER_PART},0)")
            parts = {"insert": layout.insert_new(part), "image": image(layout.columns)}
            insert = load("changes/insert_or_skip", part=part, **parts)
            self.skipped += target.execute(insert).rowcount
