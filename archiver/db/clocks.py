"""A second opinion on the time, before anything is deleted for its age."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from archiver.db.context import Context
from archiver.db.server import UnreachableError
from archiver.errors import ArchiverError

TOLERANCE = timedelta(minutes=10)
_NOW = "SELECT clock_timestamp()"


def require_agreement(context: Context) -> None:
    """Raise if another clock disagrees with the primary's."""
    for label, theirs in _other_clocks(context):
        ours = context.primary.value(_NOW)
        if abs(theirs - ours) > TOLERANCE:
            raise ArchiverError(
                f"the clocks of the primary and {label} disagree, so nothing is dropped or purged",
                detail=f"They say {ours:%Y-%m-%d %H:%M} and {theirs:%Y-%m-%d %H:%M} UTC.",
                hint="correct the clock that is wrong",
            )


def _other_clocks(context: Context) -> Iterator[tuple[str, datetime]]:
    """Those of the archives that answer or, if none does, this host's."""
    answered = False
    for archive in context.config.archives:
        session = context.session(archive)
        with suppress(UnreachableError):
            yield session.label, session.value(_NOW)
            answered = True
    if not answered:
        yield "this host", datetime.now(UTC)
