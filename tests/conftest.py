import gc
import os
import shutil
import tempfile
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from archiver.archive.layouts.registry import LAYOUTS
from archiver.errors import ArchiverError
from archiver.sandbox import btrfs, programs
from archiver.sandbox.pair import pair, running, scratch_folder
from archiver.sandbox.server import Server
from tests.support.clusters import open_clusters
from tests.support.proxy import intercepted
from tests.support.site import SERVER_SETTINGS, open_site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

MEMORY = "/dev/shm"
MEMORY_NEEDED = 4 << 30
SHARED_SETTINGS = SERVER_SETTINGS | {
    # Tests connect thousands of times, and by default each login hashes its password 4,096 times.
    "scram_iterations": 1,
    # Otherwise it visits whichever test is running. One that wants a visit lowers this.
    "autovacuum_naptime": "1d",
}


def pytest_configure():
    """Keep scratch folders, and so the servers, in memory if there is room. TMPDIR overrides it.

    Tests crash servers, never the machine, so they lose nothing by it.
    """
    usable = os.access(MEMORY, os.W_OK) and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC
    if "TMPDIR" not in os.environ and usable and shutil.disk_usage(MEMORY).free > MEMORY_NEEDED:
        tempfile.tempdir = MEMORY


def pytest_collection_finish():
    gc.freeze()  # as the command does after its imports


def pytest_addoption(parser):
    parser.addoption(
        "--twin-seeds",
        type=int,
        default=1,
        help="each gives two random sequences, or four with --thorough",
    )
    parser.addoption("--fault-rounds", type=int, default=1, help="each injects 21 faults")
    parser.addoption("--thorough", action="store_true", help="leave out no repetition")


def pytest_collection_modifyitems(config, items):
    """Leave out the repetitions that the two markers in pyproject.toml describe."""
    if config.getoption("thorough"):
        return
    turns = {}  # for each test, the number of each of its cases

    def is_repetition(item):
        if item.get_closest_marker("layouts_take_turns"):
            case = dict(item.callspec.params)
            layout, numbers = case.pop("layout"), turns.setdefault(item.function, {})
            number = numbers.setdefault(repr(case), len(numbers))
            return layout != list(LAYOUTS)[number % len(LAYOUTS)]
        return item.get_closest_marker("thorough")

    repetitions = {item for item in items if is_repetition(item)}
    config.hook.pytest_deselected(items=list(repetitions))
    items[:] = [item for item in items if item not in repetitions]


def cannot_run(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def servers():
    with pair(programs.postgresql(), compress=False, **SHARED_SETTINGS) as started:
        yield started


@pytest.fixture
def site(servers, request):
    """An installation on the shared servers. Its archive compresses if the test asks `on_btrfs`."""
    compresses = "on_btrfs" in request.fixturenames
    archive = request.getfixturevalue("on_btrfs") if compresses else servers.archive
    with open_site(servers.primary, archive) as opened:
        if not compresses:  # which compsize would rightly have `check` complain of
            opened.settings["archives"]["cold"]["compsize"] = "no-such-program"
        yield opened


@pytest.fixture(params=list(LAYOUTS))
def layout(request):
    return request.param


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        cannot_run("needs root")


@pytest.fixture(scope="session")
def on_btrfs():
    """A second shared archive, on a compressing btrfs."""
    if not btrfs.available():
        cannot_run("btrfs needs root and btrfs-progs")
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        try:
            volume = stack.enter_context(btrfs.mounted(folder / "btrfs"))
        except ArchiverError:
            cannot_run("this machine cannot mount a btrfs image")
        server = Server(programs.postgresql(), volume / "archive")
        yield stack.enter_context(running(server, **SHARED_SETTINGS))


@pytest.fixture
def network(site):
    with intercepted(site) as between:
        yield between


@pytest.fixture
def clusters():
    with open_clusters() as opened:
        yield opened
