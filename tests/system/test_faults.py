"""Kill it anywhere: the tool, either server or the network, in every phase, under writers."""

import itertools
import random

from tests.support.application import Application
from tests.support.proxy import PHASES

FAULTS = ("kill", "crash primary", "crash archive", "cut")
CONVERSION_PHASES = {
    "begin": [b'INSERT INTO "archiver"."conversions"'],
    "copy": [b"ctid >="],
    "replay": [b"DISCARD TEMP"],
    "index": [b"DISCARD TEMP", b" INDEX "],
    "swap": [b"DROP TRIGGER"],
}


def pytest_generate_tests(metafunc):
    if "round_number" in metafunc.fixturenames:
        metafunc.parametrize("round_number", range(metafunc.config.getoption("fault_rounds")))


def draw(phases, faults, command, round_number):
    """Seeded, and such that successive rounds go through every pair of phase and fault."""
    pairs = list(itertools.product(phases, faults))
    random.Random(f"{command} {round_number // len(pairs)}").shuffle(pairs)
    return pairs[round_number % len(pairs)]


def survive(site, network, application, command, markers, fault, rng):
    def strike():
        if fault == "kill":
            process.kill()
            process.wait()
        elif fault == "cut":
            network.cut()
        else:
            server = site.primary if fault == "crash primary" else site.archive
            server.stop("immediate")
            server.start()

    last = markers in (PHASES["drop"], CONVERSION_PHASES["swap"])
    delay = rng.randrange(3 if last else 8)
    application.outages = fault.startswith("crash")
    with application.running():
        tripwire = network.at(*markers, do=strike, delay=delay, deliver=rng.random() < 0.5)
        process = site.spawn(*command)
        output = process.communicate(timeout=120)[0]
        assert tripwire.tripped, output
        tripwire.fired.wait()  # a crashed server syncs all its files, which a busy disk drags out
        assert "Traceback" not in output
    application.outages = False
    with application.running():
        site.run(*command)
    assert site.leftovers() == []


def test_faults_lose_nothing(site, network, round_number):
    rng = random.Random(round_number)
    layout, key = ("rows", "columnar")[round_number % 2], round_number % 4 > 1
    site.history(key=key)
    site.sql("""ALTER TABLE history RENAME TO model; CREATE TABLE history (LIKE model INCLUDING ALL);
                 INSERT INTO history TABLE model; DROP TABLE model""")
    site.configure(layout=layout, premake=0)
    site.init()
    application = Application(site, unique=key, seed=round_number)

    phase, fault = draw(
        CONVERSION_PHASES, ("kill", "crash primary", "cut"), "partition", round_number
    )
    command = ["partition", "history", "--key", "clock", "--rate-limit", "1 MB/s"]
    survive(site, network, application, command, CONVERSION_PHASES[phase], fault, rng)
    site.run("init", "--move-keys")
    for verb, tier in (("move", "archived"), ("compact", "archived"), ("restore", "hot")):
        phase, fault = draw(PHASES, FAULTS, verb, round_number)
        print(verb, phase, fault)
        survive(site, network, application, [verb, "2018-01"], PHASES[phase], fault, rng)
        assert site.tiers()["2018-01"] == tier
        site.run("verify")
