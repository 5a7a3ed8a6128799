"""The layouts of an archive, by name."""

from archiver.archive.layouts.base import Layout
from archiver.archive.layouts.columnar import Columnar
from archiver.archive.layouts.rows import Rows
from archiver.config import LayoutName

LAYOUTS: dict[LayoutName, type[Layout]] = {"rows": Rows, "columnar": Columnar}
