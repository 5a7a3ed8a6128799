"""`demo`: the whole story, told with the real commands on throw-away servers."""

import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from archiver.db.sql import ident, sql
from archiver.errors import ArchiverError, DamageError
from archiver.report import Reporter, plural
from archiver.sandbox import history, programs
from archiver.sandbox.pair import Pair, pair
from archiver.sandbox.server import Server

MONTHS = ["2018-01", "2018-02", "2018-03", "2018-04"]
SERIES, STEP = 10, 60
WRITTEN_SERIES = 1  # below those that are loaded
TABLESPACE = "compressed"
QUERY = (
    "SELECT count(*), round(avg(value)::numeric, 6) FROM history"
    " WHERE itemid = 10004 AND clock >= 1515974400 AND clock < 1516060800"
)


def run_demo(report: Reporter, pg_bin: Path | None, *, keep: bool) -> None:
    report.result("Starting two throw-away PostgreSQL servers on loopback.")
    if pg_bin and not (pg_bin / "initdb").exists():
        raise ArchiverError(f"there is no initdb in {pg_bin}", hint="name PostgreSQL's bin folder")
    with pair(pg_bin or programs.postgresql()) as servers:
        if servers.no_btrfs:
            report.result(
                "The archive and the tablespace are in plain folders, so rows are not compressed:"
                f" {servers.no_btrfs}."
            )
        _walk_through(report, servers)
        if keep:
            _wait_for_ctrl_c(report, servers)
    report.result("\nThe servers are stopped and their files removed.")


def _walk_through(report: Reporter, servers: Pair) -> None:
    def archiver(*arguments: str, settings: str = "") -> None:
        report.result(
            f"\n$ archiver {shlex.join(arguments)}" + (f"    # with {settings}" if settings else "")
        )
        config = _write_config(servers, settings)
        command = [sys.executable, "-m", "archiver", "--config", str(config), *arguments]
        if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
            raise ArchiverError("the demo stopped at that command")

    report.result(f"Loading {len(MONTHS)} months of readings from {SERIES} sensors.")
    with servers.primary.connect() as primary:
        history.create(primary, MONTHS)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda month: _load(servers.primary, month), MONTHS))
        primary.execute("ANALYZE history")
        location = servers.archive.data.with_name(TABLESPACE)  # on the same volume
        location.mkdir()
        create = "CREATE TABLESPACE {} LOCATION {}"
        primary.execute(sql(create, ident(TABLESPACE), str(programs.hand_over(location))))
        before = primary.execute(QUERY).fetchall()
        archiver("init")
        archiver("status")
        with _application(report, servers.primary):
            archiver("move", "2018-01")
            archiver("move", "2018-02", "--layout", "columnar", settings='cluster = "always"')
            archiver("cluster", "2018-03")
        after = primary.execute(QUERY).fetchall()
        report.result(f"\n{QUERY}")
        for when, [(count, average)] in (("before", before), ("after", after)):
            report.result(f"  {when + ':':7} {count} rows, average {average}")
        if before != after:
            raise DamageError("the answers differ")
        for (line,) in primary.execute(f"EXPLAIN (VERBOSE, COSTS OFF) {QUERY}"):
            if "Output:" not in line:
                report.result(f"  {line}")
    archiver("verify")
    archiver("status")


def _load(server: Server, month: str) -> None:
    with server.connect() as connection:
        history.fill(connection, month, SERIES, STEP)


def _write_config(servers: Pair, settings: str = "") -> Path:
    path = servers.folder / "archiver.toml"
    path.touch(mode=0o600)
    path.write_text(
        f"[primary]\ndsn = {json.dumps(servers.primary.dsn())}\n\n"
        f"[archives.cold]\ndsn = {json.dumps(servers.archive.dsn())}\n\n"
        f'[tables."public.history"]\ntablespace = "{TABLESPACE}"\n'
        f'archive_after = "3 months"\n{settings}\n'
    )
    return path


@contextmanager
def _application(report: Reporter, primary: Server) -> Iterator[None]:
    """Keeps writing late rows to the months that are moving, and reading them back."""
    stop = threading.Event()

    def work() -> tuple[int, float]:
        written, slowest = 0, 0.0
        count = "SELECT count(*) FROM history WHERE itemid = %s"
        with primary.connect() as writer, primary.connect() as reader:
            while not stop.wait(0.01):
                clock = history.month_bounds(MONTHS[written % 3])[0] + written
                started = time.monotonic()
                writer.execute("INSERT INTO history VALUES (%s, %s, 0, 0)", [WRITTEN_SERIES, clock])
                slowest, written = max(slowest, time.monotonic() - started), written + 1
                if reader.execute(count, [WRITTEN_SERIES]).fetchall() != [(written,)]:
                    raise DamageError("the reader missed a row")
        return written, slowest

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        written, slowest = future.result()
    report.result(
        f"\nMeanwhile a writer added {plural(written, 'late row')} to those months, and a reader"
        f" saw each exactly once. The slowest insert took {slowest * 1000:.0f} ms."
    )


def _wait_for_ctrl_c(report: Reporter, servers: Pair) -> None:
    passwords = servers.folder / "pgpass"
    passwords.touch(mode=0o600)
    both = (servers.primary, servers.archive)
    passwords.write_text("".join(f"127.0.0.1:{s.port}:*:postgres:{s.password}\n" for s in both))
    psql = shlex.quote(str(servers.primary.bin / "psql"))
    report.result(
        "\nThe servers stay up until Ctrl-C. In another terminal:\n"
        f"  export ARCHIVER_CONFIG={shlex.quote(str(_write_config(servers)))}"
        f" PGPASSFILE={shlex.quote(str(passwords))}\n"
        f"  {shlex.quote(sys.executable)} -m archiver restore 2018-01\n"
        f"  {psql} {shlex.quote(servers.primary.address())}"
    )
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
