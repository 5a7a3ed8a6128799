"""Results on stdout, everything else on stderr: a bar on a terminal, plain lines under cron."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import click

from archiver.errors import ArchiverError
from archiver.report import size

PROGRESS_LINE_SECONDS = 30


def printable(text: str) -> str:
    """Names come from the database, and must not be able to drive the terminal."""
    # Python holds each byte of a path that is not UTF-8 as a surrogate, which cannot be printed.
    unsafe = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\udc80-\udcff]"
    return re.sub(unsafe, lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


class Terminal:
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar = threading.Lock()  # there is room for one; other jobs print lines

    def result(self, text: str) -> None:
        if not self._quiet:
            print(printable(text), flush=True)

    def script(self, text: str) -> None:
        print(text, end="", flush=True)

    def step(self, text: str) -> None:
        if not self._quiet:
            print(printable(text), file=sys.stderr)

    def warning(self, text: str) -> None:
        self._problem("warning:", "yellow", text)

    def error(self, error: ArchiverError) -> None:
        self._problem("error:", "red", str(error))

    def action(
        self, verb: str, parent: str, period: str | None = None
    ) -> AbstractContextManager[None]:
        return nullcontext()

    def _problem(self, prefix: str, colour: str, text: str) -> None:
        click.echo(f"{click.style(prefix, fg=colour, bold=True)} {printable(text)}", err=True)

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        if sys.stderr.isatty() and not self._quiet and self._bar.acquire(blocking=False):
            try:
                with _bar(printable(label), total) as advance:
                    yield advance
            finally:
                self._bar.release()
            return
        self.step(label)
        done, said = 0, time.monotonic()

        def count(amount: int) -> None:
            nonlocal done, said
            done += amount
            if time.monotonic() - said > PROGRESS_LINE_SECONDS:
                self.step(f"{label}, {size(done)} so far")
                said = time.monotonic()

        yield count


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich import console, progress  # slow to import, and cron never needs it

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.FileSizeColumn(),
        progress.TimeElapsedColumn(),
    )
    stderr = console.Console(stderr=True)
    with progress.Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total or None)
        yield lambda amount: bar.advance(task, amount)
