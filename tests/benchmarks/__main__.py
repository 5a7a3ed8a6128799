"""Run the benchmarks, as root, and write their tables and chart into docs/.

python -m tests.benchmarks [SECTION ...]
"""

import re
import sys
from pathlib import Path

from archiver.sandbox import programs
from archiver.sandbox.pair import pair
from tests.benchmarks import (
    churn,
    dashboards,
    estimates,
    exports,
    guard,
    ids,
    many,
    migrations,
    moves,
    queries,
    rollups,
)
from tests.benchmarks.rig import Rig

DOCS = Path(__file__).parents[2] / "docs"
SECTIONS = {
    section.__name__: section
    for section in (
        moves.reference,
        moves.commands,
        moves.conversion,
        exports.export,
        churn.churn,
        moves.shapes,
        estimates.estimates,
        queries.queries,
        dashboards.dashboard,
        dashboards.latest,
        dashboards.kept_indexes,
        queries.disturbance,
        rollups.rollups,
        rollups.rollup_triggers,
        guard.guard,
        ids.ids,
        migrations.migrations,
        many.small,
        many.idle,
        moves.tenfold,
    )
}


def write_table(name, table):
    page = DOCS / "performance.md"
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda match: f"{match[1]}{table}\n{match[2]}", page.read_text()))


def write_chart(seconds):
    from matplotlib import pyplot  # the other sections run without it

    labels = ["Published recipe, unverified", "archiver, rows", "archiver, columnar"]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ""})
    figure, axes = pyplot.subplots(figsize=(7, 1.7), layout="constrained")
    bars = axes.barh(labels, list(seconds.values()), color=["#999999", "#2a6f97", "#2a6f97"])
    axes.bar_label(bars, fmt="%.0f s", padding=4)
    axes.set_title("Archiving a month of 11 million rows", loc="left")
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(DOCS / "move.svg", metadata={"Date": None})


def main(names):
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"no section {unknown.pop()}; there are {', '.join(SECTIONS)}")
    with pair(programs.postgresql()) as servers:
        if servers.no_btrfs:
            sys.exit(servers.no_btrfs)
        rig = Rig(servers)
        for name in names or SECTIONS:
            table = SECTIONS[name](rig)
            print(f"{name}\n{table}\n", flush=True)
            write_table(name, table)
            if name == "reference":
                write_chart(rig.charts["move"])


main(sys.argv[1:])
