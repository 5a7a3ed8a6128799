"""Exporting as Parquet, beside moving."""

from tests.benchmarks.rig import command, table
from tests.benchmarks.shapes import REFERENCE

MB = 10**6


def export(rig):
    with rig.site(REFERENCE) as site:
        original = site.value("SELECT pg_total_relation_size('history_y2018m01')")

        def exported(name):
            """The timing, and the files as a share of the month's bytes."""
            place = site.folder / name
            timing = command(site, "export", "2018-01", "--to", str(place))
            size = sum(file.stat().st_size for file in place.rglob("*.parquet"))
            return timing, f"{size / original:.1%}"

        steps = {"export, hot": exported("hot")}
        steps["move"] = command(site, "move", "2018-01"), ""
        steps["export, archived"] = exported("archived")
        steps["export, unchanged"] = exported("archived")[0], ""
        site.sql("DROP FOREIGN TABLE history_y2018m01")
        imported = command(site, "import", "2018-01", "--from", str(site.folder / "archived"))
        steps["import, with its btree"] = imported, ""
    move = steps["move"][0].seconds
    rows = [
        [name, f"{t.seconds:.1f} s", f"{t.seconds / move:.2f}", f"{t.memory / MB:.0f} MB", share]
        for name, (t, share) in steps.items()
    ]
    return table(["", "Time", "Of the move's", "Our memory", "Files"], rows)
