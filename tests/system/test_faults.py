"""Kill it anywhere: the tool, either server or the network, in every phase, under writers."""

import itertools
import random
from datetime import UTC, datetime

from tests.support.application import Application
from tests.support.late_writer import LateWriter
from tests.support.proxy import PHASES
from tests.support.site import day

FAULTS = ("kill", "crash primary", "crash archive", "cut")
LAYOUTS_AND_KEYS = [("rows", False), ("columnar", True), ("rows", True), ("columnar", False)]
CONVERSION_PHASES = {
    "begin": [b'INSERT INTO "archiver"."conversions"'],
    "copy": [b"ctid >="],
    "replay": [b"DISCARD TEMP"],
    "index": [b"DISCARD TEMP", b" INDEX "],
    "swap": [b"DROP TRIGGER"],
}
OFFLINE_PHASES = {"preflight": PHASES["preflight"], "swap": PHASES["swap"]}
DROP_PHASES = {"detach": PHASES["swap"]}
PURGE_PHASES = {
    "local": [b'DROP TABLE "archiver"."trash_'],
    "archived": [b"LOCK ONLY"],
    "archived journal": [b'DELETE FROM "archiver"."copies"'],
}
UNDROP_PHASES = {
    "local copy": PHASES["capture"],
    "local late rows": [b"ATTACH PARTITION"],
    "local catch-up": [b"archiver_log_", b"record_out"],
    "local swap": [b'DELETE FROM "archiver"."trash"'],
    "archived stand-in": [b"'offline'"],
    "archived merge": [b"'offline'", b"FROM STDIN"],
}
UNINSTALL_PHASES = {
    "copy": PHASES["copy"],
    "commit": PHASES["commit"],
    "keys": [b'DELETE FROM "archiver"."moved_keys"'],
    "archive": [b"DROP SCHEMA"],
    "link": [b"DROP SERVER"],
    "journal": [b"DROP SERVER", b"DROP SCHEMA"],
}
# After these, a command has little more to say, so the fault comes within so many messages.
NEAR_THE_END = [
    (2, [UNINSTALL_PHASES["link"], UNINSTALL_PHASES["journal"]]),
    (3, [PHASES["drop"], CONVERSION_PHASES["swap"], *PURGE_PHASES.values()]),
]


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

    delay = rng.randrange(next((n for n, ends in NEAR_THE_END if markers in ends), 8))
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
    assert command[0] == "uninstall" or site.leftovers() == []


def test_faults_lose_nothing(site, network, round_number):
    rng = random.Random(round_number)
    layout, key = LAYOUTS_AND_KEYS[round_number % 4]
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


def test_faults_lose_nothing_from_either_part_of_a_container(site, network, round_number):
    rng = random.Random(round_number)
    site.history()
    site.sql("ALTER TABLE history ADD id serial; ALTER TABLE history ADD PRIMARY KEY (id, clock)")
    site.init("--move-keys")
    if round_number % 2:  # then no id is recent, and the application's rows get archived too
        site.run("move", "2018-02")
    application = Application(site, unique=True, seed=round_number)
    for verb in ("move", "compact", "restore"):
        phase, fault = draw(PHASES, FAULTS, f"{verb} by id", round_number)
        print(verb, phase, fault)
        survive(site, network, application, [verb, "2018-01"], PHASES[phase], fault, rng)
        assert bool(site.value("SELECT to_regclass('history_y2018m01_late')")) == (
            verb != "restore"
        )
        site.run("verify")


def test_faults_in_outages_the_trash_and_uninstall_lose_nothing(site, network, round_number):
    rng = random.Random(round_number)
    layout, key = LAYOUTS_AND_KEYS[(round_number + 2) % 4]
    site.history(months=("2017-12", "2018-01", "2018-02"), key=key)
    site.sql("CREATE TABLE history_default PARTITION OF history DEFAULT")
    site.configure(layout=layout, premake=0)
    site.init("--move-keys")
    if round_number % 3:
        site.run("partition", "history", "--replace-default")

    def choose(name, phases):
        phase, fault = draw(phases, FAULTS, name, round_number)
        print(name, phase, fault)
        return phase, (phases[phase], fault, rng)

    def expire(month, **settings):
        days = (datetime.now(UTC) - day(f"{month}-28")).days - 10
        site.configure(drop_after=f"{days} days", **settings)

    phase, fault = choose("purge", PURGE_PHASES)
    site.run("move", "2018-01" if phase == "local" else "..2018-01")
    expire("2017-12", keep_trash="0 s")
    site.run("run")
    writer = LateWriter(site)
    survive(site, network, writer, ["run"], *fault)
    assert "2017-12" not in site.tiers()

    survive(site, network, writer, ["offline"], *choose("offline", OFFLINE_PHASES)[1])
    assert site.tiers()["2018-01"] == "offline"
    survive(site, network, writer, ["online"], *choose("online", PHASES)[1])
    writer.compare()
    site.run("verify")

    phase, fault = choose("undrop", UNDROP_PHASES)
    if phase.startswith("local"):
        site.run("restore", "2018-01")
    expire("2018-01", keep_trash="7 days")
    survive(site, network, writer, ["run"], *choose("drop", DROP_PHASES)[1])
    assert site.tiers()["2018-01"] == "trash"
    survive(site, network, writer, ["undrop", "2018-01"], *fault)
    writer.compare()

    site.run("move", "2018-01")
    command = ["uninstall"]
    for side, server in (("primary", site.primary), ("archive", site.archive)):
        command += [f"--{side}-admin", network.route(server.dsn(), server.port)]
    application = Application(site, unique=key, seed=round_number)
    survive(site, network, application, command, *choose("uninstall", UNINSTALL_PHASES)[1])
    ours = "SELECT nspname FROM pg_namespace WHERE nspname ~ '^archiver'"
    assert site.admin(ours) == site.on_archive(ours) == []
    assert site.value("SELECT count(*) FROM pg_index WHERE indrelid = 'history'::regclass") == 1
