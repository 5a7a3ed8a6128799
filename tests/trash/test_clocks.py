"""A wrong clock drops nothing."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support.site import ROOT, day, open_site


@pytest.fixture
def faketime():
    if not shutil.which("faketime"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs faketime")
    return ["faketime", "-f", "+2y"]


def test_the_hosts_clock_does_not_count(site, faketime):
    site.history(months=[f"{datetime.now(UTC):%Y-%m}"], series=1)
    site.configure(drop_after="1 year", premake=0)
    site.init()
    rows = site.rows()
    command = [*faketime, sys.executable, "-m", "archiver", *site.write_config(), "run"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout == "nothing to do for 1 partition\n"
    assert site.rows() == rows


def test_nothing_goes_while_an_archives_clock_disagrees(servers, clusters, faketime):
    archive = clusters.new("archive")
    with open_site(servers.primary, archive) as site:
        site.history(series=1)
        site.configure(drop_after="1 day", premake=0)
        site.init()
        site.night(day("2018-02-03"))
        archive.stop("fast")
        preload = subprocess.check_output([*faketime, "printenv", "LD_PRELOAD"], text=True).strip()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", preload)
            patch.setenv("FAKETIME", "+2y")
            archive.start()
        assert "clocks of the primary and archive cold disagree" in site.run("run", code=1).err
        assert "clocks" in site.run("check", code=1).out
        assert (site.tiers()["2018-01"], site.tiers()["2018-02"]) == ("trash", "hot")
