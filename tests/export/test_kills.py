"""Wherever `export` stops among its files, what counts is whole, and the same command finishes."""

import itertools
from contextlib import suppress

from archiver.export.storage import Storage
from tests.support import exports
from tests.support.site import IN_JANUARY


class Killed(BaseException):
    pass


def test_an_export_that_stops_at_any_change_of_a_file(site, monkeypatch):
    """From its nth change on, the file system takes no more, as if the process had died there."""
    site.history(series=2, step=86400)
    site.sql("CREATE TABLE copy (LIKE history) PARTITION BY RANGE (clock)")
    site.configure("copy")
    site.init()
    place = site.folder / "lake"
    exporting = ("export", "2018-01", "--table", "history", "--to", str(place))
    site.run(*exporting)
    january = f"(SELECT * FROM history WHERE {IN_JANUARY})"

    for n in itertools.count():
        old, steps = site.rows(january), itertools.count()
        site.sql("UPDATE history SET ns = ns + 1")
        new = site.rows(january)

        def dying(change, steps=steps, n=n):
            def changed(*arguments):
                if next(steps) >= n:
                    raise Killed
                return change(*arguments)

            return changed

        with monkeypatch.context() as patch, suppress(Killed):
            for name in ("writing", "rename", "delete"):
                patch.setattr(Storage, name, dying(getattr(Storage, name)))
            site.run(*exporting)
            break
        assert exports.count(place) == len(new)
        site.run("import", "2018-01", "--table", "copy", "--from", f"{place}/public.history")
        assert site.rows("copy") in (old, new)
        site.sql("TRUNCATE copy")
        site.run(*exporting)
        assert sorted(p.name for p in exports.folder(place).iterdir()) == [
            "_manifest.json",
            "part-0.parquet",
        ]
        assert exports.duck(place, "SELECT sum(ns) FROM {}") == site.sql(
            f"SELECT sum(ns) FROM {january} AS j"
        )
    assert n >= 5
