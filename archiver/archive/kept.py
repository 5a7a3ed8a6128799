"""Which of a partition's indexes `keep_indexes` asks for on an archive, and which it can have."""

import re
from collections.abc import Iterator, Mapping

from archiver.catalog.definition import CLUSTERED_MARK, Index, distinct, follow_renames
from archiver.config import LayoutName
from archiver.journal.records import SavedDefinition
from archiver.tables.model import Table

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
# Our sessions print a schema before every name from outside pg_catalog.
_QUALIFIED = re.compile(r"\.[a-z_]")


def kept_indexes(table: Table, home: SavedDefinition, stored: Mapping[str, str]) -> list[Index]:
    """Those to build in the rows layout, on the columns that `stored` gives for the parent's.

    `home` is the partition as it was when it was last local.
    """
    return follow_renames(filter(_is_built_in, _asked_for(table, home)), stored)


def not_kept(table: Table, home: SavedDefinition, layout: LayoutName) -> Iterator[str]:
    """A sentence for each index that is asked for in vain."""
    for index in _asked_for(table, home):
        if layout == "columnar":
            yield (
                f"the columnar layout cannot keep the index {index.name}, and finds rows by series"
                ' and time alone: use layout = "rows", or leave the index out of keep_indexes'
            )
        elif not _is_built_in(index) and not index.enforces:
            yield (
                f"the index {index.name} is not kept on the archive, since postgres_fdw sends no"
                " condition on functions and types that are not built in: leave it out of"
                " keep_indexes"
            )


def _asked_for(table: Table, home: SavedDefinition) -> list[Index]:
    """The parent's as they are now, those that were moved off it, and the partition's own."""
    had = follow_renames(home.definition.indexes, home.names.now(table.column_names))
    own = [index for index in had if not index.inherited and index.comment != CLUSTERED_MARK]
    present = [*table.parent.indexes, *table.moved_keys, *own]

    def is_asked_for(index: Index) -> bool:
        names = (other.name for other in (*present, *had) if other.signature == index.signature)
        return table.config.keeps_index(*filter(None, names), archived=True)

    return list(filter(is_asked_for, distinct(present)))


def _is_built_in(index: Index) -> bool:
    return not _QUALIFIED.search(_QUOTED.sub("x", index.text))
