"""The tree under a PLACE: a folder for each table and, in that, one for each period.

New files are written under draft names, which no reader's pattern matches. They count from the
moment when their manifest appears as PENDING. Then they get their own names, and the manifest gets
its own last. Whoever reads in between follows PENDING, and the next writer finishes the renaming.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote, unquote

from archiver.db.sql import Name, derived
from archiver.errors import ArchiverError, ConfigError, DamageError
from archiver.export.manifest import ExportedFile, Manifest
from archiver.export.storage import Storage
from archiver.periods import Period, Span
from archiver.tables.model import Table

MANIFEST = "_manifest.json"
PENDING = "_manifest.pending"
DAMAGE_HINT = "restore the file from a copy, or export the period again"

_PERIOD_FOLDER = re.compile(r"(?:archiver_)?period=[^=]+")
_PART = re.compile(r"part-\d+\.parquet")
_DRAFT = re.compile(r"_[0-9a-f]{10}\.[\w-]+\.draft")


@dataclass(frozen=True)
class Folder:
    """The export of one period."""

    storage: Storage
    path: str

    def __str__(self) -> str:
        return self.storage.shown(self.path)

    @property
    def period(self) -> str:
        return unquote(self.path.rpartition("=")[2])

    def at(self, name: str) -> str:
        return f"{self.path}/{name}"

    def draft(self, export_id: str, name: str) -> str:
        """The path of a file until it has its own name."""
        return self.at(f"_{export_id}.{name.partition('.')[0]}.draft")

    def manifest(self) -> Manifest | None:
        """The one that counts, if any does. Raises DamageError if it cannot be understood."""
        present = self.storage.sizes(self.path)
        for path in (self.at(name) for name in (PENDING, MANIFEST) if name in present):
            return Manifest.parse(self.storage.read(path), self.storage.shown(path))
        return None

    def parquet_files(self) -> list[str]:
        """The names of all that a reader's pattern would match, whoever wrote them."""
        return sorted(name for name in self.storage.sizes(self.path) if name.endswith(".parquet"))

    def locate(self, manifest: Manifest, *, read: bool = True) -> list[str]:
        """The paths of a manifest's files. Raises DamageError unless they are as it says.

        Without `read`, only their sizes are compared.
        """
        sizes = {self.at(name): n for name, n in self.storage.sizes(self.path).items()}
        paths = []
        for file in manifest.files:
            draft = self.draft(manifest.id, file.name)
            paths.append(path := draft if draft in sizes else self.at(file.name))
            if problem := self._problem(path, sizes.get(path), file, read):
                raise DamageError(f"{self.storage.shown(path)} {problem}", hint=DAMAGE_HINT)
        return paths

    def is_intact(self, manifest: Manifest, *, read: bool = True) -> bool:
        try:
            self.locate(manifest, read=read)
        except DamageError:
            return False
        return True

    def _problem(self, path: str, found: int | None, file: ExportedFile, read: bool) -> str:
        if found is None:
            return "is missing"
        if found != file.bytes:
            sizes = f"it has {found:,} bytes where the manifest says {file.bytes:,}"
            return f"is truncated, or is another file: {sizes}"
        if read and self.storage.sha256(path) != file.sha256:
            return "is damaged, or is another file: its SHA-256 is not the manifest's"
        return ""

    def is_settled(self) -> bool:
        return not any(n == PENDING or _DRAFT.fullmatch(n) for n in self.storage.sizes(self.path))

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """For writing drafts, and committing them. None is left after a failure."""
        self.settle()
        try:
            yield
        except BaseException:
            with suppress(ArchiverError):  # the next writer does it too
                self.settle()
            raise

    def commit(self, manifest: Manifest) -> None:
        """Make a manifest count, with those of its files that are drafts."""
        draft = self.draft(manifest.id, "manifest")
        with self.storage.writing(draft) as file:
            file.write(manifest.model_dump_json(indent=2).encode() + b"\n")
        self.storage.rename(draft, self.at(PENDING))
        self.settle()

    def settle(self) -> None:
        """Finish a commit, and delete the drafts that never came to count."""
        storage, present = self.storage, self.storage.sizes(self.path)
        drafts = {self.at(name) for name in present if _DRAFT.fullmatch(name)}
        if PENDING in present and (manifest := self.manifest()):
            names = [file.name for file in manifest.files]
            for name in names:
                if (draft := self.draft(manifest.id, name)) in drafts:
                    storage.rename(draft, self.at(name))
                    drafts.remove(draft)
            for name in present:
                if _PART.fullmatch(name) and name not in names:
                    storage.delete(self.at(name))
            storage.rename(self.at(PENDING), self.at(MANIFEST))
        for draft in drafts:
            storage.delete(draft)


@dataclass(frozen=True)
class Tree:
    """The exports of one table."""

    storage: Storage
    path: str

    @classmethod
    def of(cls, storage: Storage, table: Name) -> "Tree":
        def escaped(name: str) -> str:
            return re.sub(r"[^\w-]", lambda odd: quote(odd[0], safe="").replace(".", "%2E"), name)

        return cls(storage, derived(f"{escaped(table.schema)}.{escaped(table.name)}", "", 255))

    def __str__(self) -> str:
        return self.storage.shown(self.path)

    def new_folder(self, table: Table, span: Span) -> Folder:
        # Readers let the name of a folder hide a column of the same name.
        taken = "period" in map(str.lower, table.parent.names)
        name = f"{'archiver_' * taken}period={quote(table.calendar.label(span))}"
        return self._folder(name)

    def folders(self, near: Span | None = None) -> list[Folder]:
        """Those of all periods, or those whose names do not rule out a time in a span."""
        names = filter(_PERIOD_FOLDER.fullmatch, self.storage.folders(self.path))
        return [f for f in map(self._folder, names) if not near or _may_touch(f.period, near)]

    def _folder(self, name: str) -> Folder:
        return Folder(self.storage, f"{self.path}/{name}".lstrip("/"))


def days_of(label: str) -> Period | None:
    """The days that the name of a period touches, in the time zone of whoever exported it."""
    try:
        return Period.parse(re.sub(r"T[\d:]+", "", label))
    except ConfigError:
        return None


def _may_touch(label: str, span: Span) -> bool:
    if (days := days_of(label)) is None:
        return True
    margin = timedelta(days=1)  # for any time zone
    starts_later = days.first and days.first > (span.end + margin).date()
    return not starts_later and not (days.after and days.after < (span.start - margin).date())
