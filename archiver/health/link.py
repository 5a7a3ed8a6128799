"""Findings about the link. One that does not work makes its archive count as down instead."""

from collections.abc import Iterable, Iterator

from archiver.db import Context
from archiver.db.sql import load
from archiver.health.finding import Finding, warning
from archiver.journal import installation, origin

CROWDED = 0.8


def findings(context: Context, archives: Iterable[str]) -> Iterator[Finding]:
    for archive in archives:
        role = origin.link_role(installation.namespace(context), archive)
        found = context.session(archive).row(load("setup/connections", role=role))
        limited = found.role_limit is not None and 0 <= found.role_limit < found.available
        share = found.role_limit if limited else found.available
        if found.in_use >= CROWDED * share:
            yield warning(
                f"the link has taken {found.in_use} of its {share} connections"
                f" to archive {archive}",
                "raise max_connections there, then run `archiver init --archive-admin DSN`",
            )
