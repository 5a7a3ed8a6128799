"""The demo, the package, the manual and the layering."""

import ast
import graphlib
import os
import re
import signal
import subprocess
import sys

import pytest

from archiver import config
from archiver.cli.main import cli
from archiver.sandbox.pair import scratch_folder
from tests.support.site import ROOT

LAYERS = [
    "cli",
    "sandbox",
    "commands",
    "setup",
    "inspection",
    "erasure",
    "actions",
    "health",
    "export",
    "rollups",
    "convert",
    "trash",
    "carve",
    "relocate",
    "changes",
    "archive",
    "schema",
    "tables",
    "journal",
    "catalog",
    "db",
    "config_file",
    "config",
    "buckets",
    "periods",
    "report",
    "errors",
    "discovery",
]


def test_the_demo_runs_from_a_wheel_outside_the_checkout(on_btrfs):
    with scratch_folder() as folder:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            folder / "lib",
            ROOT,
        ]
        subprocess.run(pip, check=True)
        (folder / "tmp").mkdir()
        environment = os.environ | {
            "PYTHONPATH": str(folder / "lib"),
            "TMPDIR": str(folder / "tmp"),
        }
        output = subprocess.check_output(
            [folder / "lib/bin/archiver", "demo"], env=environment, cwd=folder, text=True
        )
        assert (folder / "lib/archiver/sql/session.sql").is_file()
        assert list((folder / "tmp").iterdir()) == []
    for expected in (
        "CLUSTER ran",
        "CLUSTER skipped",
        "as columnar",
        "clustered  tablespace compressed",
        "Foreign Scan",
        "on disk",
        "exactly once",
    ):
        assert expected in output


def test_the_demo_cleans_up_after_ctrl_c():
    with scratch_folder() as folder:
        call = [sys.executable, "-m", "archiver", "demo"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(
            call, env=os.environ | {"TMPDIR": str(folder)}, start_new_session=True, **pipes
        ) as demo:
            next(line for line in demo.stdout if "copying" in line)
            os.killpg(demo.pid, signal.SIGINT)
            assert "Traceback" not in demo.stdout.read()
        assert demo.returncode == 1
        assert list(folder.iterdir()) == []


@pytest.mark.parametrize("name", cli.commands)
def test_the_manual_has_every_option_and_no_other(name):
    command = cli.commands[name]
    section = (ROOT / "docs/commands.md").read_text().split(f"\n## {name}\n")[1].split("\n## ")[0]
    usage = section.split("```")[1]
    assert set(re.findall(r"--[a-z-]+", usage)) == {
        o for p in command.params for o in p.opts if o[0] == "-"
    }
    assert f"archiver {name}" in command.help


def test_the_manual_has_every_key_and_no_other():
    keys = set(re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/configuration.md").read_text()))
    models = (config.PrimaryConfig, config.ArchiveConfig, config.TableConfig)
    assert keys == {key for model in models for key in model.model_fields}


def test_links_in_the_manual_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [h.lower().replace(" ", "-") for h in headings], (
                    f"{page.name}: {anchor}"
                )


def test_imports_point_down_and_never_round():
    graph = {}
    for path in ROOT.glob("archiver/**/*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        froms = [
            node
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom)
        ]
        graph[module] = {
            name
            for node in froms
            for alias in node.names
            for name in (node.module, f"{node.module}.{alias.name}")
        }
    graph = {module: used & graph.keys() for module, used in graph.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)
    layer = {
        module: LAYERS.index(module.split(".")[1])
        for module in graph
        if module.count(".") and "__" not in module
    }
    assert not [(a, b) for a in layer for b in graph[a] & layer.keys() if layer[b] < layer[a]]


def test_every_sql_file_is_used():
    source = "".join(path.read_text() for path in ROOT.glob("archiver/**/*.py"))
    names = [str(p.relative_to(ROOT / "sql").with_suffix("")) for p in ROOT.glob("sql/**/*.sql")]
    assert [
        name
        for name in names
        if f'"{name}"' not in source and not name.startswith(("migrations", "routines"))
    ] == []
