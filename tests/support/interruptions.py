"""Catching a command half way."""

import signal

from tests.support.proxy import PHASES
from tests.support.site import eventually

COPYING = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^COPY'"
)


def slow_move(site):
    site.history(series=10)
    site.configure(rate_limit="10 kB/s")
    site.init()
    process = site.spawn("move", "2018-01")
    eventually(lambda: site.on_archive(COPYING) != [(0,)])
    return process


def killed_at(site, network, phase, *command):
    network.at(*PHASES[phase], do=lambda: (process.kill(), process.wait()))
    process = site.spawn(*command)
    assert process.wait(60) == -signal.SIGKILL
