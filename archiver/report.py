"""How the lower layers speak to the operator without knowing about terminals."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from archiver.errors import ArchiverError


class Reporter(Protocol):
    """The terminal implements this. Results go to stdout, and all else to stderr."""

    def result(self, text: str) -> None:
        """Something was done, or found to be so already."""

    def script(self, text: str) -> None:
        """Output for another program to read, exactly as it is."""

    def step(self, text: str) -> None:
        """Something is under way."""

    def warning(self, text: str) -> None:
        """Something needs attention, though the command can go on."""

    def error(self, error: ArchiverError) -> None:
        """Something failed."""

    def action(
        self, verb: str, parent: str, period: str | None = None
    ) -> AbstractContextManager[None]:
        """One piece of work on a table or a partition. What this thread reports is about it."""

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """A long step over about `total` bytes; call what it yields with each amount done."""


def size(count: float) -> str:
    """Bytes for people, such as 11.1 MB."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.{0 if unit == 'B' or count >= 100 else 1}f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_and_count(names: Sequence[str]) -> str:
    """Such as "a and 2 more"."""
    return f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]
