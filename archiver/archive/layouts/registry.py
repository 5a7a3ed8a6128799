"""The layouts of an archive, by name."""

from archiver.archive.layouts.archived import ArchivedLayout
from archiver.archive.layouts.columnar import Columnar
from archiver.archive.layouts.rows import Rows
from archiver.config import LayoutName

LAYOUTS: dict[LayoutName, type[ArchivedLayout]] = {kind.name: kind for kind in (Rows, Columnar)}
