"""An installation as the release that wrote format 1 left it, built by that release's own code.

Each table has a shadow in the schema `shadow`: a plain table that gets the same writes and that
archiver never touches.

| Table       | Its first month                   | Its second month                       |
|-------------|-----------------------------------|----------------------------------------|
| `history`   | rows, with late writes            | columnar, with late writes             |
| `expired`   | in the trash                      | rows                                   |
| `kept`      | its source is kept on the primary | its source is kept on the archive too  |
| `outage`    | rows, offline, with new rows      | columnar, offline, with new rows       |
| `unswapped` | a move was killed before its swap | hot                                    |
| `swapped`   | a move was killed after its swap  | hot                                    |
"""

import signal
import sys
from datetime import UTC, datetime

from dateutil.relativedelta import relativedelta

from archiver.sandbox import history, programs
from tests.support.site import ROOT

RELEASE = "041e436"
TABLES = ("history", "expired", "kept", "outage", "unswapped", "swapped")
# From three months ago to the next one, so that `run` finds nothing to create.
MONTHS = [f"{datetime.now(UTC) + relativedelta(months=n):%Y-%m}" for n in range(-3, 2)]
FIRST, SECOND = MONTHS[:2]
FIRST_START, SECOND_START, THIRD_START = (history.month_bounds(month)[0] for month in MONTHS[:3])
OUTAGE_SERIES = 2  # the series that was written while `outage` was offline

# What that release says to the servers. Those of the present code are in proxy.PHASES.
BEFORE_SWAP = [b"DISCARD TEMP"]
AFTER_SWAP = [b"'swapped'", b'"primary_position" =']


def extract(folder):
    """Put the release's files in `folder`. It needs a clone that has the project's history."""
    tar = folder / "release.tar"
    programs.run("git", "-c", f"safe.directory={ROOT}", "archive", "-o", tar, RELEASE, cwd=ROOT)
    programs.run("tar", "-xf", tar, cwd=folder)
    programs.run(sys.executable, "-m", "compileall", "-q", "archiver", cwd=folder)
    imported = programs.run(
        sys.executable, "-c", "import archiver; print(archiver.__file__)", cwd=folder
    )
    assert imported.startswith(str(folder.resolve())), "the present code hides the release"
    return folder


class Release:
    """The release's command line, on a site."""

    def __init__(self, folder, site, network):
        self.folder, self.site, self.network = folder, site, network

    def run(self, *arguments):
        process = self._spawn(arguments)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output

    def killed_at(self, markers, *arguments):
        self.network.at(*markers, do=lambda: (process.kill(), process.wait()))
        process = self._spawn(arguments)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == -signal.SIGKILL, output

    def _spawn(self, arguments):
        return self.site.spawn(*arguments, cwd=self.folder)


def write(site, table, statement):
    """Run a statement, with {} for the table, on a parent and on its shadow."""
    changed = site.sql(statement.format(table))
    assert changed == site.sql(statement.format(f"shadow.{table}")) > 0


def write_late(site, table, series):
    """Insert, update and delete in both old months, among late rows and among moved ones."""
    for start in (FIRST_START, SECOND_START):
        moved = f"clock >= {start + series * 86400} AND clock < {start + (series + 1) * 86400}"
        insert = f"SELECT {series}, {start} + n, n, n, 'off' FROM generate_series(0, 3) n"
        write(site, table, f"INSERT INTO {{}} {insert}")
        if (table, start) == ("kept", SECOND_START):
            continue  # with a generated column, a columnar month takes no UPDATE
        for statement in (
            f"UPDATE {{}} SET value = -value WHERE itemid = {series} AND clock = {start + 1}",
            f"DELETE FROM {{}} WHERE itemid = {series} AND clock = {start + 2}",
            f"UPDATE {{}} SET value = value + 1 WHERE itemid = 10001 AND {moved}",
            f"DELETE FROM {{}} WHERE itemid = 10002 AND {moved}",
        ):
            write(site, table, statement)


def create_tables(site):
    site.sql("CREATE SCHEMA shadow; CREATE TYPE state AS ENUM ('on', 'off')")
    for table in TABLES:
        site.history(MONTHS, step=6 * 3600, table=table, key=True)
        site.sql(f"ALTER TABLE {table} ADD state state NOT NULL DEFAULT 'on', ADD CHECK (ns >= 0)")
        if table not in ("history", "outage"):
            site.sql(f"ALTER TABLE {table} ADD twice float8 GENERATED ALWAYS AS (value * 2) STORED")
        site.sql(f"""
            CREATE INDEX ON {table} (value) WHERE state = 'off';
            CREATE TABLE shadow.{table} (LIKE {table} INCLUDING ALL);
            INSERT INTO shadow.{table} SELECT itemid, clock, value, ns, state FROM {table}""")
        site.configure(table, premake=0, order_by=["itemid", "clock"])


def install(release):
    """Bring the tables of `create_tables` into the states that this module's docstring lists."""
    site = release.site
    site.configure("kept", keep_source="7 days")
    admins = "--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()
    release.run("init", "--move-keys", *admins)
    for table in ("history", "outage"):
        release.run("move", FIRST, "--table", table)
        release.run("move", SECOND, "--table", table, "--layout", "columnar")
    for table in ("expired", "kept"):
        release.run("move", f"{FIRST}..{SECOND}", "--table", table)
    release.run("compact", SECOND, "--table", "kept", "--layout", "columnar")
    for table in TABLES:
        write_late(site, table, series=1)

    since_first_ended = datetime.now(UTC) - datetime.fromtimestamp(SECOND_START, UTC)
    site.configure("expired", drop_after=f"{since_first_ended.days - 1} days")
    release.run("run")

    release.run("offline", "--table", "outage")
    for start in (FIRST_START, SECOND_START):
        write(site, "outage", f"INSERT INTO {{}} VALUES ({OUTAGE_SERIES}, {start}, 1, 0)")
    release.killed_at(BEFORE_SWAP, "move", FIRST, "--table", "unswapped")
    release.killed_at(AFTER_SWAP, "move", FIRST, "--table", "swapped")
    # No run of the release has seen these.
    for table in ("history", "kept", "unswapped", "swapped"):
        write_late(site, table, series=3)
