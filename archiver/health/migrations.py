"""Findings about what keeps archived partitions true to their parent."""

from collections.abc import Iterator

from archiver.archive.following import StoredSchema, differing_collations
from archiver.archive.overview import Overview
from archiver.db import Context
from archiver.db.sql import load
from archiver.health.finding import Finding, critical, warning
from archiver.journal import installation


def findings(context: Context, overview: Overview) -> Iterator[Finding]:
    tables = [state.table for state in overview.tables if state.table.archives]
    if tables and not context.primary.value(load("setup/event_trigger", name="archiver_follow")):
        yield warning(
            "migrations do not reach the archive: the event trigger is missing or disabled",
            "install it with `archiver init --primary-admin DSN`; until then, run"
            " `archiver sync` straight after each migration",
        )
    for table in tables:
        schema = StoredSchema.new(context.primary, table.name, table.name)
        for archive in sorted(table.archives & overview.inventories.keys()):
            session, namespace = context.session(archive), installation.namespace(context)
            differing = differing_collations(context.primary, session, namespace, schema)
            for collation, column in differing.items():
                yield critical(
                    f"{table.name}: archive {archive} now orders text otherwise under the collation"
                    f" {collation}, so filters on {column} can miss archived rows",
                    "give both servers the same C library or ICU, or `archiver restore` the table",
                )
