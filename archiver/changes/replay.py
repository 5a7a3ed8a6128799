"""Catching up: carrying logged changes from the source to the target."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from archiver.archive.layouts.base import CHANGES, Layout, image
from archiver.archive.projection import Projection
from archiver.catalog.digest import Digest, digest
from archiver.db import Session
from archiver.db.pipe import pipe
from archiver.db.sql import Name, Sql, idents, join, load, raw, sql
from archiver.errors import DamageError
from archiver.journal.log import Log
from archiver.schema import ddl

SMALL_BATCH = 100
MAX_ROUNDS = 20
PAGES_PER_PART = 32

_INBOX = raw("pg_temp.archiver_inbox")


@dataclass
class _Feed:
    """A log, and how to read its entries."""

    log: Log
    source: Session
    projection: Projection
    row_type: Name
    applied: Digest = field(default_factory=Digest)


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
        self._target = _Target(target, layout, skip_duplicates)
        self._diversion: tuple[Sql, _Target] | None = None
        self._feeds: list[_Feed] = []
        self.changes = 0
        self.follow(log, source, projection)

    def follow(self, log: Log, source: Session, projection: Projection) -> None:
        """Apply another log too. Its table must have no row in common with the others.

        The logs are not in step, so a key that passes between tables can raise a unique violation.
        """
        row_type = Name("pg_temp", f"archiver_logged_{len(self._feeds)}")
        create = sql("CREATE TABLE {} ({})", row_type, projection.logged_columns)
        self._target.session.execute(create)
        reading = replace(projection, lacks_types=False)  # it is applied on the target
        self._feeds.append(_Feed(log, source, reading, row_type))

    def divert(self, condition: Sql, session: Session, layout: Layout) -> None:
        """Apply the changes of rows that meet a condition to another table, in another session."""
        self._diversion = condition, _Target(session, layout, self._target.skip_duplicates)

    @property
    def applied(self) -> Digest:
        """What the target has gained."""
        return self._target.applied

    @property
    def diverted(self) -> Digest:
        """What the table of `divert` has gained."""
        return self._diversion[1].applied if self._diversion else Digest()

    @property
    def of_first_log(self) -> Digest:
        """What both have gained from the first log."""
        return self._feeds[0].applied

    @property
    def skipped(self) -> int:
        return self._target.skipped + (self._diversion[1].skipped if self._diversion else 0)

    def catch_up(self) -> None:
        """Replay until the backlog is small, or for MAX_ROUNDS batches."""
        for _ in range(MAX_ROUNDS):
            size = self.batch()
            if size <= SMALL_BATCH:
                return
            self._target.layout.after_large_batch(self._target.session)
            if size > 100 * SMALL_BATCH:  # spare the last batch a walk over the dead entries
                for feed in self._feeds:
                    feed.source.execute(sql("VACUUM (TRUNCATE false) {}", feed.log.table))

    def batch(self) -> int:
        """Apply every committed entry. Returns the number of distinct rows that changed."""
        size = sum(map(self._batch, self._feeds))
        self.changes += size
        return size

    def _batch(self, feed: _Feed) -> int:
        if feed.log.is_empty(feed.source):
            return 0
        with feed.source.transaction(), self._target.session.transaction():
            size = self._fetch(feed)
            diverted, applied = self._divert(), self._target.apply()
            self._record(applied)
        feed.applied += diverted + applied
        return size

    def _fetch(self, feed: _Feed) -> int:
        target, columns = self._target.session, self._target.layout.columns
        # One statement sees whole transactions, so a batch leads from one real state to another.
        if feed.source is target:
            into = sql("INSERT INTO {}", _INBOX)
            take = load("changes/take_batch", entries=feed.log.entries, into=into)
            size = target.execute(take).rowcount
        else:
            take = load("changes/take_batch", entries=feed.log.entries, into=raw(""))
            size = pipe(feed.source, take, target, _INBOX)
        target.execute(
            load(
                "changes/net_changes",
                columns=idents(column.name for column in columns),
                image=image(columns),
                rows=feed.projection.over(Log.decoded(_INBOX, feed.row_type), "archiver_n"),
            )
        )
        return size

    def _divert(self) -> Digest:
        if self._diversion is None:
            return Digest()
        condition, other = self._diversion
        take = sql("DELETE FROM {} WHERE {} RETURNING *", CHANGES, condition)
        with other.session.transaction():
            found = pipe(self._target.session, take, other.session, sql("{}", CHANGES))
            return other.apply() if found else Digest()


class _Target:
    """A layout's table, and the session whose CHANGES are applied to it."""

    def __init__(self, session: Session, layout: Layout, skip_duplicates: bool) -> None:
        self.session, self.layout, self.skip_duplicates = session, layout, skip_duplicates
        self.applied = Digest()
        self.skipped = 0
        session.execute(load("changes/replay_tables", columns=join(map(ddl.typed, layout.columns))))

    def apply(self) -> Digest:
        """Returns the digest of the changes that were not skipped."""
        target, layout = self.session, self.layout
        if self.skip_duplicates:
            self.skipped -= target.execute(load("changes/forget_skipped")).rowcount
        count = "SELECT coalesce(-sum(archiver_n), 0) FROM {changes} WHERE archiver_n < 0"
        if wanted := target.value(sql(count, changes=CHANGES)):
            target.execute(sql("ANALYZE {}", CHANGES))
            if (removed := layout.remove(target)) != wanted:
                raise DamageError(
                    f"the copy has {removed:,} of the {wanted:,} rows that were deleted meanwhile",
                    hint="nothing was lost; run the same command again",
                )
        if self.skip_duplicates:
            self._insert_or_skip()
        else:
            target.execute(layout.insert())
        applied = digest(target, sql("{}", CHANGES), layout.columns, "archiver_n")
        self.applied += applied
        return applied

    def _insert_or_skip(self) -> None:
        """A part at a time, or the search for each key would read all the rows added before it."""
        target, layout = self.session, self.layout
        pages = int(target.value(load("layouts/pages", table=CHANGES.quoted)))
        for first in range(0, pages, PAGES_PER_PART):
            if first:
                layout.after_large_batch(target)
            part = sql("ctid >= {} AND ctid < {}", f"({first},0)", f"({first + PAGES_PER_PART},0)")
            parts = {"insert": layout.insert_new(part), "image": image(layout.columns)}
            insert = load("changes/insert_or_skip", part=part, **parts)
            self.skipped += target.execute(insert).rowcount
