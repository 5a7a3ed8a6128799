"""The bytes that tables really take on btrfs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from psycopg import errors

from archiver.db import PRIMARY, Context, DatabaseError, ServerId, Session
from archiver.db.sql import Name, load
from archiver.errors import ArchiverError

# Small forks and indexes may be holes until the server's next checkpoint.
UNSEEN_BYTES = 64 << 10


class UnmeasurableError(ArchiverError):
    """Only the apparent size can be had."""


class NotBtrfsError(UnmeasurableError):
    """The files are on a file system that compsize cannot read, and that does not compress."""


class UnwrittenError(UnmeasurableError):
    """compsize works, but nothing of these files has reached the disk yet."""


@dataclass(frozen=True)
class Compsize:
    """Runs compsize on the files of one server. Raises UnmeasurableError where it cannot."""

    session: Session
    command: tuple[str, ...]
    data_directory: Path

    @classmethod
    def on(cls, context: Context, server: ServerId) -> "Compsize":
        session, config = context.session(server), context.config
        configured = (config.primary if server is PRIMARY else config.archives[server]).compsize
        with _needing("pg_monitor"):
            data_directory = Path(session.value("SHOW data_directory"))
            command = configured or _local(session, data_directory)
        return cls(session, command, data_directory)

    def checkpoint(self, trial: Sequence[Name]) -> None:
        """Have the server write its pages, or they would be measured as the zeros in their place.

        That costs the server, so compsize must first show on the `trial` tables that it works.
        """
        with suppress(UnwrittenError):
            self.disk_bytes(trial)
        with _needing("pg_checkpoint"):
            self.session.execute("CHECKPOINT")

    def disk_bytes(self, tables: Sequence[Name]) -> int:
        return self._totals(self._paths(tables))[0]

    def synced_bytes(self, tables: Sequence[Name], apparent: int) -> int:
        """`disk_bytes` with no checkpoint, for tables that the server wrote past its buffers.

        compsize overlooks what the kernel has not written yet, so it must account for `apparent`.
        """
        paths = self._paths(tables)
        for path in paths:
            with suppress(OSError), Path(path).open("rb") as file:  # else archiver-compsize does it
                os.fsync(file.fileno())
        on_disk, seen = self._totals(paths)
        if seen < 0.9 * apparent - UNSEEN_BYTES:
            raise UnwrittenError("its files have not all reached the disk yet")
        return on_disk

    def _paths(self, tables: Sequence[Name]) -> list[str]:
        files = self.session.column(load("archive/files", tables=[t.quoted for t in tables]))
        return [str(self.data_directory / file) for file in files]

    def _totals(self, paths: Sequence[str]) -> tuple[int, int]:
        """The bytes on disk, and those of the files that they stand for."""
        if not paths:
            return 0, 0
        if any(Path(word).name == "ssh" for word in self.command):  # a shell reads them again
            paths = [shlex.quote(path) for path in paths]
        try:
            result = subprocess.run(
                [*self.command, "--bytes", *paths],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=120,
            )
        except OSError as error:
            raise UnmeasurableError(f"cannot run {self.command[0]}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise UnmeasurableError("compsize did not answer in two minutes") from None
        total = re.search(r"^TOTAL\s+\S+\s+(\d+)\s+\d+\s+(\d+)", result.stdout, re.MULTILINE)
        if result.returncode or not total:
            complaint = result.stderr.strip().rpartition("\n")[2].rpartition(": ")[2]
            kinds = {"not btrfs": NotBtrfsError, "still-delalloced": UnwrittenError}
            kind = next(
                (kinds[sign] for sign in kinds if sign in complaint.lower()), UnmeasurableError
            )
            raise kind(f"compsize failed: {complaint or 'it printed no total'}")
        return int(total[1]), int(total[2])


@contextmanager
def _needing(role: str) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        if not error.is_a(errors.InsufficientPrivilege):
            raise
        raise UnmeasurableError(f"our role there lacks {role}") from None


def _local(session: Session, data_directory: Path) -> tuple[str, ...]:
    """This machine's compsize, if the files at that path here are really the server's."""
    identifier = session.value("SELECT system_identifier FROM pg_control_system()")
    try:
        control = (data_directory / "global" / "pg_control").read_bytes()
    except OSError:
        control = b""
    if int.from_bytes(control[:8], sys.byteorder, signed=True) != identifier:
        raise UnmeasurableError("its files are out of reach, and no compsize command is configured")
    program = shutil.which("compsize") or shutil.which("compsize", path="/usr/sbin:/sbin")
    if program is None:
        raise UnmeasurableError("compsize is not installed")
    return (program,)
