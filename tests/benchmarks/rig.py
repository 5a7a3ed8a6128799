"""Two servers, fresh copies of each shape, and a stopwatch."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from tests.support.site import Site, create_database, drop_database

# As a DBA would set them. The recipe gains more from these than a move does.
TUNED = {"shared_buffers": "512MB", "max_wal_size": "8GB", "maintenance_work_mem": "256MB"}


@dataclass
class Timing:
    seconds: float
    wal: int  # bytes, on the archive
    temporary: int  # bytes of temporary files, on the primary
    memory: int = 0  # peak resident bytes of the command


class Rig:
    def __init__(self, servers):
        self.servers = servers
        self.charts = {}
        self._templates = {}

    @contextmanager
    def settings(self, settings):
        """Restart both servers with some settings, and afterwards with the stock ones."""
        self._restart(*(f"SET {name} = '{value}'" for name, value in settings.items()))
        yield
        self._restart(*(f"RESET {name}" for name in settings))

    def _restart(self, *changes):
        for server in (self.servers.primary, self.servers.archive):
            with server.connect() as admin:
                for change in changes:
                    admin.execute(f"ALTER SYSTEM {change}")
            server.stop("fast")
            server.start()

    @contextmanager
    def site(self, shape=None, *, prepare=True):
        """An installation with its own copy of a shape; if `prepare`, set up for `history`."""
        primary = self.servers.primary
        with ExitStack() as stack:
            site = Site(primary, self.servers.archive, self.servers.folder, stack)
            template = f"TEMPLATE {self._template(shape)} STRATEGY file_copy" if shape else ""
            create_database(primary, site.database, template)
            stack.callback(drop_database, primary, site.database)
            site.add_archive("cold", self.servers.archive)
            if shape and prepare:
                site.configure(order_by=["itemid", "clock"])
                site.init()
                site.sql("SELECT count(*) FROM history")  # into the page cache
            yield site

    def _template(self, shape):
        if shape not in self._templates:
            self._templates[shape] = name = f"shape_{time.monotonic_ns()}"
            create_database(self.servers.primary, name)
            with self.servers.primary.connect(name, "app") as connection:
                shape.load(connection)
        return self._templates[shape]

    def forget(self, shape):
        drop_database(self.servers.primary, self._templates.pop(shape))


def settle(site):
    site.on_archive("CHECKPOINT")
    os.sync()


def timed(site, work):
    """From a quiet disk until a checkpoint and sync on the archive."""
    site.admin("CHECKPOINT")
    settle(site)
    position = "SELECT pg_current_wal_lsn() - '0/0'"
    spilled = "SELECT temp_bytes FROM pg_stat_database WHERE datname = current_database()"
    wal, temporary = site.on_archive(position)[0][0], site.value(spilled)
    started = time.monotonic()
    memory = work()
    settle(site)
    seconds = time.monotonic() - started
    wal = int(site.on_archive(position)[0][0] - wal)
    return Timing(seconds, wal, site.value(spilled) - temporary, memory)


def command(site, *arguments, meanwhile=lambda process: None):
    def work():
        process, peak = site.spawn(*arguments), 0
        status = Path(f"/proc/{process.pid}/status")
        with ThreadPoolExecutor(1) as pool:
            output = pool.submit(process.stdout.read)
            meanwhile(process)
            while process.poll() is None:
                # Not getrusage, which would count the memory of the process that forked it.
                if found := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
                    peak = int(found[1])
                time.sleep(0.02)
        assert process.returncode in ((0, 1) if arguments[0] == "check" else (0,)), output.result()
        return peak * 1024

    return timed(site, work)


def recipe(rig, shape):
    """The published recipe, on an archive without the one setting that `init` gives a server."""
    with rig.site(shape, prepare=False) as site:
        site.on_archive("ALTER SYSTEM RESET file_extend_method")
        site.on_archive("SELECT pg_reload_conf()")
        site.sql("SELECT count(*) FROM history")  # into the page cache
        return _baseline(site, shape)


def _baseline(site, shape):
    server, database = site.archives["cold"]
    script = Path(__file__).with_name("baseline.sh")
    call = [
        script,
        site.primary.dsn(site.database),
        server.dsn(database),
        shape.columns,
        shape.condition,
    ]
    path = {"PATH": f"{server.bin}:{os.environ['PATH']}"}
    return timed(site, lambda: subprocess.run(call, env=os.environ | path, check=True).returncode)


def share(site):
    """January's size on the archive, as parts of its heap and btree: on btrfs, and apparent."""
    month = site.partitions()["2018-01"]
    assert month["bytes_source"] == "compsize"
    apparent = site.admin("SELECT sum(apparent_bytes) FROM archiver.copies")[0][0]
    return month["bytes"] / month["original_bytes"], float(apparent) / month["original_bytes"]


def latencies(site, scripts, seconds, protocol, commit, plans="auto"):
    """In µs, for each pgbench script. One run picks among them at random, so all meet one noise."""
    files, options = [], f"-c synchronous_commit={commit} -c plan_cache_mode={plans}"
    for n, text in enumerate(scripts):
        script = site.folder / f"{n}.pgbench"
        script.write_text(text)
        files += ["--file", script]
    subprocess.run(
        [site.primary.bin / "pgbench", "--no-vacuum", "--time", str(seconds), "--protocol", protocol,
         "--log", "--log-prefix", site.folder / "latencies", *files,
         site.primary.address(site.database, "app")],
        env=os.environ | {"PGOPTIONS": options, "PGPASSWORD": site.primary.password},
        check=True, capture_output=True,
    )  # fmt: skip
    [log] = site.folder.glob("latencies.*")
    lines = [line.split() for line in log.read_text().splitlines()]
    log.unlink()
    return [
        _central_mean(int(line[2]) for line in lines if int(line[3]) == n)
        for n in range(len(scripts))
    ]


def _central_mean(values):
    """Without the slowest and the fastest tenth."""
    ordered = sorted(values)
    return mean(ordered[len(ordered) // 10 : -(len(ordered) // 10)])


def table(header, rows):
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
