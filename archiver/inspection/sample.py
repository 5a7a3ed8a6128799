"""A sample of a table in which rows have the neighbours that sorting will give them.

How well a row compresses depends on the rows of its series just before it, which a random sample
would leave out. So we read long ranges of pages, which are stretches of time, and keep all their
rows for some of the series. The more series there are, the more pages we read for the same sample.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from archiver.catalog.definition import Column
from archiver.db import Session
from archiver.db.sql import Sql, ident, idents, join, sql, when
from archiver.inspection import pages
from archiver.inspection.candidates import Candidate
from archiver.inspection.times import Probe, as_number
from archiver.tables.model import Table

WINDOWS = 16
SAMPLE_ROWS = 100_000
SAMPLE_BYTES = 8 << 20
MAX_PAGES = 16_384  # 128 MB
MIN_SERIES = 100  # series differ, so a few do not speak for all
_HASHES = 1 << 16

Values = tuple[bytes | None, ...]


class Row(NamedTuple):
    window: int
    values: Values  # in PostgreSQL's binary format


@dataclass(frozen=True)
class Sample:
    columns: Sequence[Column]
    periods: list[list[Row]]  # those that it has rows of, each in the sort order
    coverage: float  # the share of the table's pages that were read
    table_rows: int
    table_periods: int

    @property
    def rows(self) -> int:
        return sum(map(len, self.periods))


def take(
    session: Session,
    candidate: Candidate,
    table: Table,
    order_by: Sequence[str],
    probe: Probe,
    effort: float,
) -> Sample:
    """`effort` scales down how much is read, from 1."""
    key, columns = table.key, table.parent.stored_columns
    series = order_by[: order_by.index(key.column)]
    hashed = sql("hashtext(ROW({})::text) & {}", idents(series), _HASHES - 1)
    count = "SELECT count(DISTINCT {}) FROM {}"
    probed = pages.rows_in(session, candidate, probe.ranges, series)
    with pages.by_page(session):
        kinds = session.value(sql(count, hashed, probed))
    wanted = effort * min(SAMPLE_ROWS / probe.rows, SAMPLE_BYTES / candidate.bytes * 2)
    most = min(candidate.pages, MAX_PAGES * effort)
    read = min(most, wanted * candidate.pages * max(kinds / MIN_SERIES, 1))
    ranges = pages.spread(candidate.leaves, WINDOWS, math.ceil(read))
    coverage = pages.coverage(candidate, ranges)
    kept = math.ceil(_HASHES * wanted / coverage) if kinds > MIN_SERIES else _HASHES
    query = sql(
        "COPY (SELECT archiver_window, {time}, {columns} FROM {rows} {some} ORDER BY {order})"
        " TO STDOUT (FORMAT binary)",
        time=as_number(ident(key.column), key.type),
        columns=join(map(_sent, columns)),
        rows=pages.rows_in(session, candidate, ranges, [column.name for column in columns]),
        some=when(kept < _HASHES, "WHERE {} < {}", hashed, kept),
        order=idents(order_by, "sampled"),
    )
    unit = key.per_second if key.is_epoch else 1

    @cache
    def period_of(half_hour: float) -> datetime:
        at = replace(key, type="int8", epoch="s").instant(repr(half_hour * 1800))
        return table.calendar.period_at(at).start

    def period(time: float | None) -> datetime:
        return period_of(time // (1800 * unit) if time and math.isfinite(time) else math.inf)

    periods: dict[datetime, list[Row]] = defaultdict(list)
    room = 8 * SAMPLE_BYTES  # TOAST can hide how wide the values are
    with pages.by_page(session), session.connection.cursor().copy(query) as copy:
        copy.set_types(["int4", "float8", *["bytea"] * len(columns)])
        for row in copy.rows():
            if room > 0:
                periods[period(row[1])].append(Row(row[0], row[2:]))
                room -= sum(map(len, filter(None, row[2:])))
    is_whole = coverage == 1 and kept >= _HASHES and room > 0
    with_rows = {*periods, *map(period, probe.medians[key.column])}
    return Sample(
        columns,
        [periods[start] for start in sorted(periods)],
        coverage,
        sum(map(len, periods.values())) if is_whole else probe.rows,
        max(len(with_rows), sum(1 for leaf in candidate.leaves if leaf.pages)),
    )


def _sent(column: Column) -> Sql:
    """A column in a type whose binary format is about what the heap holds."""
    as_text = dict.fromkeys(("other", "aclitem", "_aclitem"), "{}::text")
    form = {"enum": "hashtext({}::text)", **as_text}.get(column.base, "{}")
    return sql(form, ident(column.name))
