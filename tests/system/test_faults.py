"""Kill it anywhere: the tool, either server or the network, in every phase, under writers."""

import itertools
import random
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
from psycopg.errors import UniqueViolation

from tests.support import exports
from tests.support.application import LOADED, Application
from tests.support.erasure import MARKER, traces
from tests.support.late_writer import LateWriter
from tests.support.proxy import PHASES
from tests.support.site import FEBRUARY, day
from tests.support.tablespaces import add_tablespace, init_primary

FAULTS = ("kill", "crash primary", "crash archive", "cut")
LOCAL_FAULTS = ("kill", "crash primary", "cut")  # for work in which the archive has no part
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
CARVE_PHASES = {name: PHASES[name] for name in PHASES if name not in ("load", "index")}
EXPORT_PHASES = {
    "survey": [b"AS odd"],
    "write": [b"TO STDOUT (FORMAT csv)"],
    "read back": [b"FROM STDIN (FORMAT csv)"],
}
IMPORT_PHASES = {
    "begin": PHASES["capture"],
    "load": [b"FROM STDIN (FORMAT csv)"],
    "vacuum": [b"VACUUM (FREEZE"],
    "make room": [b"VACUUM (FREEZE", b"ATTACH PARTITION"],
    "swap": [b"VACUUM (FREEZE", b"DETACH PARTITION"],
}
ERASE_PHASES = {
    "list": [b"archiver_hash"],
    "begin": [b'INSERT INTO "archiver"."erasures"'],
    "delete": [b'DELETE FROM "public"'],
    "copy": [b'INSERT INTO "archiver"."attempts"', b"FROM STDIN"],
    "commit": PHASES["commit"],
    "next partition": [b'DELETE FROM "archiver"."erasures"'],
    "statistics": [b"SKIP_LOCKED"],
    "log": [b'TRUNCATE "archiver"."log"'],
    "exports": [b'TRUNCATE "archiver"."log"', b"FROM STDIN (FORMAT csv)"],
}
# After these, a command has little more to say, so the fault comes within so many messages.
NEAR_THE_END = [
    (2, [UNINSTALL_PHASES["link"], UNINSTALL_PHASES["journal"]]),
    (3, [PHASES["drop"], CONVERSION_PHASES["swap"], *PURGE_PHASES.values()]),
    (4, [UNINSTALL_PHASES["archive"]]),
]


def pytest_generate_tests(metafunc):
    if "round_number" in metafunc.fixturenames:
        metafunc.parametrize("round_number", range(metafunc.config.getoption("fault_rounds")))


class Fault(NamedTuple):
    name: str  # of the work that it interrupts
    phase: str
    markers: list[bytes]
    kind: str


class Round:
    """One round's faults on one site. The round's number decides them all."""

    def __init__(self, site, network, number):
        self.site, self.network, self.number = site, network, number
        self.rng = random.Random(number)

    def draw(self, name, phases, faults=FAULTS):
        """Successive rounds go through every pair of phase and fault."""
        pairs = list(itertools.product(phases, faults))
        random.Random(f"{name} {self.number // len(pairs)}").shuffle(pairs)
        phase, kind = pairs[self.number % len(pairs)]
        return Fault(name, phase, phases[phase], kind)

    def interrupt(self, application, command, fault):
        def strike():
            if fault.kind == "kill":
                process.kill()
                process.wait()
            elif fault.kind == "cut":
                self.network.cut()
            else:
                server = self.site.primary if fault.kind == "crash primary" else self.site.archive
                server.stop("immediate")
                server.start()

        delay = self.rng.randrange(
            next((n for n, ends in NEAR_THE_END if fault.markers in ends), 8)
        )
        deliver = self.rng.random() < 0.5
        print(f"{fault.name}: {fault.kind}, {delay} messages into {fault.phase}, {deliver=}")
        application.outages = fault.kind.startswith("crash")
        with application.running():
            tripwire = self.network.at(*fault.markers, do=strike, delay=delay, deliver=deliver)
            if fault.kind == "kill":
                process = self.site.spawn(*command)
                output = process.communicate(timeout=120)[0]
            else:  # which spares it the start of a process
                output = self.site.attempt(*command).text
            assert tripwire.tripped, output
            tripwire.fired.wait()  # a crashed server syncs all its files, which can take long
            assert "Traceback" not in output
        application.outages = False

    def finish(self, application, command):
        with application.running():
            self.site.run(*command)
        assert command[0] == "uninstall" or self.site.leftovers() == []

    def survive(self, application, command, fault):
        self.interrupt(application, command, fault)
        self.finish(application, command)


@pytest.fixture
def faults(site, network, round_number):
    return Round(site, network, round_number)


def test_faults_lose_nothing(site, faults, round_number):
    layout, key = LAYOUTS_AND_KEYS[round_number % 4]
    site.history(key=key)
    site.sql("""ALTER TABLE history RENAME TO model; CREATE TABLE history (LIKE model INCLUDING ALL);
                 INSERT INTO history TABLE model; DROP TABLE model""")
    site.configure(layout=layout, premake=0)
    site.init()
    application = Application(site, unique=key, seed=round_number)

    command = ["partition", "history", "--key", "clock", "--rate-limit", "1 MB/s"]
    faults.survive(application, command, faults.draw("partition", CONVERSION_PHASES, LOCAL_FAULTS))
    site.run("init", "--move-keys")
    for verb, tier in (("move", "archived"), ("compact", "archived"), ("restore", "hot")):
        faults.survive(application, [verb, "2018-01"], faults.draw(verb, PHASES))
        assert site.tiers()["2018-01"] == tier
        site.run("verify")


def test_faults_lose_nothing_from_either_part_of_a_container(site, faults, round_number):
    site.history()
    site.sql("""ALTER TABLE history ADD id serial;
                ALTER TABLE history ADD PRIMARY KEY (id, clock), ADD UNIQUE (itemid, clock, ns)""")
    site.init("--move-keys")
    if round_number % 2:  # then no id is recent, and the application's rows get archived too
        site.run("move", "2018-02")
    application = Application(site, unique=True, seed=round_number)

    def require_unique():
        """The duplicate gets a new id, so in a container it goes to the other part."""
        with pytest.raises(UniqueViolation):
            site.sql("INSERT INTO history SELECT itemid, clock, 0, ns FROM history WHERE id = 1")

    for verb in ("move", "compact", "restore"):
        command = [verb, "2018-01"]
        faults.interrupt(application, command, faults.draw(f"{verb} by id", PHASES))
        require_unique()
        faults.finish(application, command)
        require_unique()
        assert bool(site.value("SELECT to_regclass('history_y2018m01_late')")) == (
            verb != "restore"
        )
        site.run("verify")


def test_faults_in_outages_the_trash_and_uninstall_lose_nothing(site, faults, round_number):
    layout, key = LAYOUTS_AND_KEYS[(round_number + 2) % 4]
    site.history(months=("2017-12", "2018-01", "2018-02"), key=key)
    site.sql("CREATE TABLE history_default PARTITION OF history DEFAULT")
    site.configure(layout=layout, premake=0)
    site.init("--move-keys")
    if round_number % 3:
        site.run("partition", "history", "--replace-default")

    def expire(month, **settings):
        days = (datetime.now(UTC) - day(f"{month}-28")).days - 10
        site.configure(drop_after=f"{days} days", **settings)

    fault = faults.draw("purge", PURGE_PHASES)
    site.run("move", "2018-01" if fault.phase == "local" else "..2018-01")
    expire("2017-12", keep_trash="0 s")
    site.run("run")
    writer = LateWriter(site)
    faults.survive(writer, ["run"], fault)
    assert "2017-12" not in site.tiers()

    faults.survive(writer, ["offline"], faults.draw("offline", OFFLINE_PHASES))
    assert site.tiers()["2018-01"] == "offline"
    faults.survive(writer, ["online"], faults.draw("online", PHASES))
    writer.compare()
    site.run("verify")

    fault = faults.draw("undrop", UNDROP_PHASES)
    if fault.phase.startswith("local"):
        site.run("restore", "2018-01")
    expire("2018-01", keep_trash="7 days")
    faults.survive(writer, ["run"], faults.draw("drop", DROP_PHASES))
    assert site.tiers()["2018-01"] == "trash"
    faults.survive(writer, ["undrop", "2018-01"], fault)
    writer.compare()

    site.run("move", "2018-01")
    command = ["uninstall"]
    for side, server in (("primary", site.primary), ("archive", site.archive)):
        command += [f"--{side}-admin", faults.network.route(server.dsn(), server.port)]
    application = Application(site, unique=key, seed=round_number)
    faults.survive(application, command, faults.draw("uninstall", UNINSTALL_PHASES))
    ours = "SELECT nspname FROM pg_namespace WHERE nspname ~ '^archiver'"
    assert site.admin(ours) == site.on_archive(ours) == []
    assert site.value("SELECT count(*) FROM pg_index WHERE indrelid = 'history'::regclass") == 1


def test_faults_in_cluster_and_sync_lose_nothing(site, faults, round_number):
    layout, key = LAYOUTS_AND_KEYS[(round_number + 1) % 4]
    site.history(key=key)
    site.configure(layout=layout)
    site.init("--move-keys")
    application, command = Application(site, unique=key, seed=round_number), ["cluster", "2018-01"]

    faults.survive(application, command, faults.draw("cluster", PHASES, LOCAL_FAULTS))
    assert site.tiers()["2018-01"] == "clustered"
    if round_number % 3:
        site.run("restore", "2018-01")
    site.configure(tablespace=(tablespace := add_tablespace(site, site.folder)))
    init_primary(site)
    faults.survive(
        application, command, faults.draw("cluster in a tablespace", PHASES, LOCAL_FAULTS)
    )
    january = site.partitions()["2018-01"]
    assert (january["tier"], january["tablespace"]) == ("clustered", tablespace)

    site.run("move", "2018-01")
    before = site.stored()
    site.sql("ALTER TABLE history ALTER ns TYPE bigint")
    faults.survive(application, ["sync"], faults.draw("sync", PHASES))
    assert site.stored() != before
    site.run("verify")


def test_faults_in_export_import_and_erase_lose_nothing(site, faults, round_number):
    layout, key = LAYOUTS_AND_KEYS[(round_number + 3) % 4]
    site.history(key=key)
    # February's rows come and go, so they are not among those that the application counts.
    in_february = f"clock >= {FEBRUARY}"
    site.sql(f"""UPDATE history SET itemid = itemid - 5000 WHERE {in_february};
                 ALTER TABLE history ADD who text;
                 INSERT INTO history SELECT 7, {FEBRUARY} + n * 3600, 0, 0, '{MARKER}'
                 FROM generate_series(-20, 20) n;
                 ANALYZE history""")
    place = site.folder / "lake"
    site.configure(layout=layout, export_to=str(place))
    site.init("--move-keys")
    site.run("move", "2018-01")
    application = Application(site, unique=key, seed=round_number)

    command = ["export", "2018"]
    if round_number % 3 == 0:  # then the application's writes make it replace January's files
        site.run(*command)
    faults.interrupt(application, command, faults.draw("export", EXPORT_PHASES))
    exported = LOADED.replace("history", "{}")
    if list(exports.folder(place).glob("*.parquet")):  # what a reader can see is whole
        assert exports.duck(place, exported) == application.loaded
    faults.finish(application, command)
    assert exports.duck(place, exported) == application.loaded
    assert len(exports.files(place)) == 4

    february = f"(SELECT * FROM history WHERE {in_february})"
    before, command = site.rows(february), ["import", "2018-02"]
    site.sql("DROP TABLE history_y2018m02")
    faults.interrupt(application, command, faults.draw("import", IMPORT_PHASES, LOCAL_FAULTS))
    if site.rows(february):  # the fault came after the swap, and nothing is left to do
        assert "the period has rows" in site.run(*command, code=1).err
    else:
        faults.finish(application, command)
    assert (site.rows(february), site.leftovers()) == (before, [])

    command = ["erase", "--table", "history", "--where", f"who = '{MARKER}'"]
    faults.survive(application, command, faults.draw("erase", ERASE_PHASES))
    assert site.value("SELECT count(*) FROM history WHERE itemid = 7") == 0
    assert site.rows(february) == [row for row in before if MARKER not in row]
    assert (traces(site), exports.count(place, "itemid = 7")) == (set(), 0)
    assert exports.duck(place, exported) == application.loaded
    site.run("verify")


def test_faults_lose_nothing_from_a_default_or_a_catch_all(site, faults, round_number):
    key = bool(round_number % 2)
    site.history(key=key)
    site.sql("""ALTER TABLE history DETACH PARTITION history_y2018m01;
                CREATE TABLE history_default PARTITION OF history DEFAULT;
                INSERT INTO history TABLE history_y2018m01; DROP TABLE history_y2018m01""")
    site.configure(premake=0)
    site.init()
    application = Application(site, unique=key, seed=round_number)

    command = ["partition", "history", "--replace-default"]
    faults.survive(application, command, faults.draw("replace", CARVE_PHASES, LOCAL_FAULTS))
    assert "default" not in site.tiers()
    faults.survive(application, ["run"], faults.draw("create", CARVE_PHASES, LOCAL_FAULTS))
    assert site.tiers()["2018-01"] == "hot"
