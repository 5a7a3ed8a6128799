"""`import`: bring exported periods back from a place."""

from collections.abc import Iterator

from archiver.actions.base import Action
from archiver.actions.export import Import
from archiver.commands.export import place_for
from archiver.commands.selection import Selection, on_tables
from archiver.db import Context
from archiver.errors import ArchiverError, DamageError
from archiver.tables.model import Table


def import_(context: Context, selection: Selection, place: str | None) -> int:
    from archiver.export.storage import Storage
    from archiver.export.tree import DAMAGE_HINT, Tree, days_of

    period, searched, found = selection.period, [], []
    assert period is not None

    def pick(table: Table) -> Iterator[Action]:
        storage, wanted = Storage(place_for(table, place, "--from")), table.calendar.span(period)
        tree = Tree.of(storage, table.name)
        if selection.table and Tree(storage, "").folders():  # the folder of a table, of any name
            tree = Tree(storage, "")
        searched.append(str(tree))
        for folder in tree.folders(near=wanted):
            # By its name, since the exporter's months may have begun in another time zone.
            days = days_of(folder.period)
            named = table.calendar.span(days) if days else wanted
            if not wanted.contains(named):
                if wanted.overlaps(named):
                    context.report.warning(f"{folder} only overlaps the period; left alone")
            elif manifest := folder.manifest():
                if days and manifest.period != folder.period:
                    raise DamageError(
                        f"{folder} has the export of {manifest.period}", hint=DAMAGE_HINT
                    )
                if days or wanted.contains(manifest.span):
                    found.append(folder)
                    yield Import(table, manifest.span, folder=folder, manifest=manifest)
            elif folder.parquet_files():
                raise DamageError(f"{folder} has no manifest to prove it by", hint=DAMAGE_HINT)

    code = on_tables(context, selection, pick)
    if not found and not code:
        raise ArchiverError(
            f"no export lies wholly inside {period.text} in {', '.join(searched)}",
            hint="name the place that `export` wrote to; for a table of another name, name the"
            " folder of the exported table, and add --table",
        )
    return code
