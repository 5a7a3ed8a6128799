"""The indexes through which a table in the rows layout is read: its BRIN, and the kept ones.

Each is named after its definition in stored columns. So comparing names tells what a table lacks
and what it no longer needs, and renaming a column of the parent changes nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from archiver.archive.layouts import brin
from archiver.catalog.definition import Index
from archiver.db import Session
from archiver.db.sql import Name, fingerprint

# What follows the table's name in the name of such an index. Format 1 had a plain _brin.
SUFFIX = re.compile(r"_(brin|keep)(_[0-9a-f]+)?")


@dataclass(frozen=True)
class ReadIndexes:
    """Those that one table should have. All columns go by their stored names."""

    table: Name
    series: tuple[str, ...]  # as far as BRIN can index them
    time: str
    asked_for: Sequence[Index]

    @property
    def names(self) -> list[str]:
        return [self._brin_name, *self._kept]

    def definition(self, session: Session, name: str) -> Index:
        """The index that has one of `names`."""
        return self._kept.get(name) or brin.sized(session, self.table, self._summarized, self.time)

    @property
    def _kept(self) -> dict[str, Index]:
        """A key that holds the series and the time is enforced without a btree, so it needs one
        for reading. Any other key has its index already.
        """
        order = {*self.series, self.time}
        return {
            self.table.plus(f"_keep_{fingerprint(i.text)}").name: Index(
                None, i.method, i.text, i.columns, plain=i.plain
            )
            for i in self.asked_for
            if not i.enforces or (i.unique and i.plain and order <= set(i.columns))
        }

    @property
    def _summarized(self) -> tuple[str, ...]:
        return brin.columns_beside(self._kept.values(), self.series, self.time)

    @property
    def _brin_name(self) -> str:
        return self.table.plus(f"_brin_{fingerprint(self._summarized, length=4)}").name
