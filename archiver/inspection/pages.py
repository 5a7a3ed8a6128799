"""Reading a few ranges of a table's pages, which takes the same time whatever its size."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

from archiver.db import Session
from archiver.db.sql import Sql, idents, join, raw, sql
from archiver.inspection.candidates import Candidate, Leaf

# One query locks every partition that it reads, and the lock table is shared with the application.
MAX_RANGES = 128


@dataclass(frozen=True)
class PageRange:
    window: int
    leaf: Leaf
    first: int
    after: int


def spread(leaves: Sequence[Leaf], windows: int, pages: int) -> list[PageRange]:
    """About `pages` pages, in windows that are spread evenly over the leaves."""
    leaves = [leaf for leaf in leaves if leaf.pages]
    starts = [0, *accumulate(leaf.pages for leaf in leaves)]
    total = starts[-1]
    windows, pages = min(windows, total, pages), min(pages, total)
    ranges = []
    for window in range(windows):
        low, high = total * window // windows, total * (window + 1) // windows
        length = min(-(-pages // windows), high - low)
        first = low + (high - low - length) // 2
        at = bisect_right(starts, first) - 1
        for n in range(at, min(at + MAX_RANGES // windows, len(leaves))):
            if (after := min(first + length, starts[n + 1]) - starts[n]) > 0:
                ranges.append(PageRange(window, leaves[n], max(first - starts[n], 0), after))
    return ranges


def coverage(candidate: Candidate, ranges: Sequence[PageRange]) -> float:
    """The share of a table's pages that the ranges have."""
    return sum(each.after - each.first for each in ranges) / max(candidate.pages, 1)


def rows_in(
    session: Session, candidate: Candidate, ranges: Sequence[PageRange], columns: Sequence[str]
) -> Sql:
    """A FROM item with some columns of the rows in the ranges, and their archiver_window."""

    def branch(each: PageRange) -> Sql:
        source = sql("ONLY {} WHERE true", each.leaf.name)
        if not each.leaf.readable and candidate.found.kind == "p":
            # A grant on the parent is enough, and the partition's constraint leads there.
            inside = session.value(sql("SELECT pg_get_partition_constraintdef({})", each.leaf.oid))
            source = sql(
                "{} WHERE tableoid = {} AND {}",
                candidate.name,
                each.leaf.oid,
                raw(inside or "true"),
            )
        return sql(
            "SELECT {} FROM {} AND ctid >= {}::tid AND ctid < {}::tid",
            join([sql("{} AS archiver_window", each.window), *(idents([c]) for c in columns)]),
            source,
            f"({each.first},0)",
            f"({each.after},0)",
        )

    return sql("({}) AS sampled", join(map(branch, ranges), " UNION ALL "))


@contextmanager
def by_page(session: Session) -> Iterator[None]:
    """A transaction in which `rows_in` reads the pages that it names, and no index."""
    with session.transaction():
        session.execute(
            "SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off;"
            " SET LOCAL enable_bitmapscan = off; SET LOCAL enable_tidscan = on;"
            " SET LOCAL max_parallel_workers_per_gather = 0"
        )
        yield
