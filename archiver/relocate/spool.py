"""Sorting on the archive, so that the primary needs next to no temporary space.

The primary reads the partition once, from start to end, into an unlogged table on the archive:
the spool. Its rows travel as packets where that pays, and one by one otherwise. The target is
then loaded from the spool.
"""

from collections.abc import Callable

from archiver.archive.layouts.archived import ArchivedLayout
from archiver.db import Context, Purpose, Session
from archiver.db.pipe import pipe
from archiver.db.sql import Sql, ident, idents, join, load, raw, sql, when
from archiver.relocate import division
from archiver.relocate.job import Job, creation_lock
from archiver.schema import ddl

# The pages that are packed at a time: 24 MB, or fewer where many columns would need more memory
# on the primary, or few series would make large packets.
MAX_RANGE_PAGES = 3072
MAX_RANGE_VALUES = 4_000_000
MAX_ROWS_PER_PAGE = 291
MAX_PACKET_ROWS = 10_000
# Packing pays where a packet has this many rows, and a page too.
MIN_PACKED_ROWS = 16
# The spool's pages that show where its middle is.
SAMPLE_PAGES = 100


class Spool:
    """One partition's rows on their way. If the attempt fails, it goes with the target."""

    def __init__(self, context: Context, job: Job) -> None:
        assert isinstance(job.layout, ArchivedLayout)
        self._context, self._job, self._layout = context, job, job.layout
        self._name, self._packets = job.layout.spool(job.target.relation), job.layout.packets
        # One session both fills and reads it, and so notices a crash that empties it in between.
        self.session = context.session(job.target.server, Purpose.READER)
        self._is_packed = False

    def fill(self, reader: Session, on_block: Callable[[int], None]) -> None:
        """Copy the rows that `reader`'s snapshot of the source has for the target."""
        with reader.transaction(rollback=True), self.session.transaction():
            reader.execute(load("relocate/pack_settings"))  # which last until the rollback
            packets = self._packed_rows(reader)
            self._is_packed = packets is not None
            self._create()
            pipe(
                reader,
                packets or sql("SELECT * FROM {}", division.rows(self._job)),
                self.session,
                sql("{}", self._name),
                freeze=True,
                large_rows=self._is_packed,
                on_block=on_block,
            )

    def export(self, session: Session, share: Sql | None = None) -> Sql:
        """The query that gives the target's rows in order; all, or those that meet a condition."""
        spooled = sql(
            "(SELECT * FROM {} {}) AS spooled", self._name, when(share, "WHERE {}", share)
        )
        if self._is_packed:
            return self._layout.export_packets(session, spooled)
        return self._layout.export(spooled)

    def insert_into_target(self) -> None:
        """Load the empty target within the archive, in two streams of about half the series."""
        layout, helper = self._layout, self._context.session(self.session.server, Purpose.HELPER)

        def insert(session: Session, share: Sql) -> None:
            with session.transaction():
                session.execute(load("relocate/export_settings"))
                columns, query = idents(layout.loaded_columns), self.export(session, share)
                session.execute(sql("INSERT INTO {} ({}) {}", layout.bulk, columns, query))

        first_half = self._first_half()
        self._job.side_by_side(
            lambda: insert(self.session, first_half),
            lambda: insert(helper, sql("({}) IS NOT TRUE", first_half)),
            helper,
        )
        layout.freeze(self.session)

    def drop(self) -> None:
        self.session.execute(sql("DROP TABLE {}", self._name))

    def _first_half(self) -> Sql:
        """A condition on the first column of the series, which therefore splits no batch."""
        if not self._packets.series:
            return raw("true")
        column = self._packets.series[0]
        pages = self.session.value(load("layouts/pages", table=self._name.quoted))
        middle = self.session.value(
            sql(
                "SELECT format('%L', percentile_disc(0.5) WITHIN GROUP (ORDER BY {}))"
                " FROM {} TABLESAMPLE SYSTEM ({})",
                ident(column.name),
                self._name,
                100 * SAMPLE_PAGES / max(pages, SAMPLE_PAGES),
            )
        )
        return sql("{} <= {}", ident(column.name), raw(middle))

    def _packed_rows(self, reader: Session) -> Sql | None:
        """The query that makes packets; None if the pages in the middle show that it won't pay."""
        if not self._packets.possible:
            return None
        pages = reader.value(load("layouts/pages", table=self._job.source.relation.quoted))
        fitting = MAX_RANGE_VALUES // (MAX_ROWS_PER_PAGE * len(self._packets.arrays))
        step = min(fitting, MAX_RANGE_PAGES, pages)
        middle = self._range(sql("{}", (pages - step) // 2), step)
        found = reader.row(load("relocate/packet_sizes", rows=middle, key=self._packets.key))
        if not found.rows or found.rows < MIN_PACKED_ROWS * max(found.packets, step):
            return None
        step = min(step, step * MAX_PACKET_ROWS // found.largest)
        return sql(
            "SELECT * FROM generate_series(0::bigint, {}, {}) AS archiver_page, LATERAL ({}) AS p",
            pages,
            step,
            self._packets.pack(self._range(ident("archiver_page"), step), self._layout.bucket),
        )

    def _range(self, first: Sql, pages: int) -> Sql:
        """A FROM item with the target's rows, and their ctid, from a range of pages."""
        job = self._job
        return load(
            "relocate/page_range",
            rows=job.source.projection.over(sql("{}", job.source.relation), "ctid"),
            first=first,
            pages=pages,
            wanted=division.for_target(job),
        )

    def _create(self) -> None:
        name, session = self._name, self.session
        columns = join(map(ddl.typed, self._layout.columns))
        if self._is_packed:
            columns = sql("archiver_page bigint, {}", self._packets.stored_columns)
        session.run(
            creation_lock(self._job.id),
            sql(
                "CREATE UNLOGGED TABLE {} ({})"
                " WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off)",
                name,
                columns,
            ),
            ddl.revoke_all(name, name.schema),
        )
        # Compressing what is read once and dropped would take longer than all the rest.
        toastable = (
            "SELECT attname FROM pg_attribute WHERE attrelid = {}::regclass AND attstorage <> 'p'"
        )
        names = session.column(sql(toastable, name.quoted))
        session.run(*(ddl.alter(name, "ALTER {} SET STORAGE EXTERNAL", ident(n)) for n in names))
