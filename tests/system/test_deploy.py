"""The files in deploy/, and compose.yaml as far as it can be run without Docker."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from archiver import config_file
from archiver.sandbox import programs
from archiver.sandbox.pair import running
from archiver.sandbox.server import Server
from tests.support.site import DEPLOY, ROOT, eventually


def compose_model(**variables):
    prefix = programs.install("docker-compose").parent
    program = next(path for path in prefix.rglob("docker-compose") if path.is_file())
    call = [program, "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(call, env=os.environ | variables))["services"]


def test_the_compose_file():
    services = compose_model(ARCHIVE_DATA="/mnt/archive")
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }
    assert all("healthcheck" in services[name] for name in ("primary", "archive", "archiver"))
    # `up --wait` learns of health only at the next check, and `run` waits for every condition.
    assert services["archiver"]["healthcheck"]["interval"] == "3s"
    assert {name: d["condition"] for name, d in services["archiver"]["depends_on"].items()} == {
        "primary": "service_healthy",
        "archive": "service_started",
    }
    assert services["archive"]["volumes"][0]["source"] == "/mnt/archive"
    assert compose_model()["archive"]["volumes"][0]["type"] == "volume"
    assert "\nUSER archiver\n" in (DEPLOY / "Dockerfile").read_text()


def test_what_compose_runs(site):
    """Each service's own command, environment and mounts, with sandbox servers for containers."""
    services, passwords = compose_model(), site.folder / "passwords"
    passwords.mkdir()
    servers = {
        name: Server(site.primary.bin, site.folder / name) for name in ("primary", "archive")
    }

    # The container has no compsize, and cannot see the archive's files.
    (site.folder / "compsize").symlink_to(shutil.which("false"))

    def start(name, *command, **options):
        service = services[name]
        mounts = {
            v["target"]: v["source"] if v["type"] == "bind" else str(passwords)
            for v in service["volumes"]
        }

        def outside(text):
            return next(
                (text.replace(t, s, 1) for t, s in mounts.items() if text.startswith(t)), text
            )

        environment = os.environ | {
            key: outside(value) for key, value in service["environment"].items()
        }
        environment |= {
            f"{n.upper()}_ADDRESS": f"host=127.0.0.1\nport={s.port}" for n, s in servers.items()
        }
        environment["TMPDIR"] = str(site.folder)
        environment["PYTHONPATH"] = str(ROOT)
        environment["PATH"] = (
            f"{site.folder}:{Path(sys.executable).parent}:{site.primary.bin}:{os.environ['PATH']}"
        )
        call = [
            *(service.get("entrypoint") or ["archiver"] * ("build" in service)),
            *(command or service.get("command") or []),
        ]
        return subprocess.Popen(
            [outside(word) for word in call], env=environment, start_new_session=True, **options
        )

    assert start("passwords").wait() == 0
    for name, server in servers.items():
        server.password = (passwords / "postgres").read_text()
        site.stack.enter_context(running(server))
        database = services[name]["environment"]["POSTGRES_DB"]
        with server.connect() as admin:
            admin.execute(f"CREATE DATABASE {database}")
        for script in sorted(
            v["target"] for v in services[name]["volumes"] if "initdb" in v["target"]
        ):
            assert (
                start(
                    name, "psql", "-v", "ON_ERROR_STOP=1", server.dsn(database), "-f", script
                ).wait()
                == 0
            )
    assert start("passwords").wait() == 0
    health_check = services["archiver"]["healthcheck"]["test"]
    assert health_check[1:3] == services["archiver"]["entrypoint"]

    def is_healthy():
        return start("archiver", *health_check[3:]).wait() == 0

    def value(query):
        with servers["primary"].connect("metrics") as primary:
            return primary.execute(query).fetchone()[0]

    @contextmanager
    def container(at):
        with start("archiver", "nightly", f"{at:%H:%M:%S}", stderr=subprocess.PIPE) as nightly:
            try:
                yield nightly
            finally:
                os.killpg(nightly.pid, 15)

    assert not is_healthy()
    servers["archive"].stop()  # it may well be the slower to start
    with container(datetime.now() - timedelta(hours=1)) as nightly:
        assert b"cannot connect to archive" in nightly.stderr.readline()
        servers["archive"].start()
        eventually(lambda: time.sleep(0.5) or is_healthy(), 120)
    assert start("archiver", "check").wait() == 0
    assert (
        value("SELECT count(*) FROM pg_foreign_table WHERE ftrelid::regclass::text ~ '2018'") == 3
    )
    for command in ("restore", "move"):
        assert start("archiver", command, "2018-01").wait() == 0
    assert value("SELECT count(*) FROM readings") == 90 * 288 * 20

    # Once at its start, as before, and once by the clock.
    with container(datetime.now() + timedelta(seconds=3)):
        runs = "SELECT count(*) FROM archiver.runs WHERE cardinality(errors) = 0"
        eventually(lambda: time.sleep(0.5) or value(runs) == 3, 60)

    servers["archive"].stop()
    assert start("archiver", "offline").wait() == 0
    assert value("SELECT count(*) FROM readings") == 0


def test_the_example_configuration_shows_every_key(tmp_path):
    example = DEPLOY / "archiver.example.toml"
    assert config_file.load(example).tables["public.readings"].drop_after is None
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^#(?=\w)", "", example.read_text()))
    loaded = config_file.load(tmp_path / "all.toml")
    for section in (loaded.primary, *loaded.archives.values(), *loaded.tables.values()):
        assert section.model_fields_set == set(type(section).model_fields)


@pytest.mark.parametrize("file", ["archiver.cron", "archiver.service"])
def test_the_scheduled_commands_work(site, file):
    site.history()
    site.init()
    site.run(*shlex.split(re.search(r"archiver (run .*)", (DEPLOY / file).read_text())[1]))
    assert site.status()["last_run"]["errors"] == []


def test_the_textfile_has_the_metrics_that_the_alerts_use(site):
    site.archived()
    *_, script, path = (DEPLOY / "archiver-metrics.cron").read_text().split()
    folder = site.folder / "textfiles"
    folder.mkdir()

    def collect():
        environment = os.environ | {
            "ARCHIVER_CONFIG": site.write_config()[1],
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
        }
        return subprocess.call([DEPLOY / script, folder / Path(path).name], env=environment)

    assert collect() == 0
    [file] = folder.iterdir()
    assert (file.suffix, file.stat().st_mode & 0o777) == (".prom", 0o644)
    metrics = file.read_text()
    site.settings["primary"]["dsn"] += " password=wrong"
    assert collect() == 1
    assert list(folder.iterdir()) == []

    [group] = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"archiver_\w+", rule["expr"])}
    assert len(used) == 5
    assert used <= set(re.findall(r"(?m)^archiver_\w+", metrics))


def test_preparing_a_volume(on_btrfs, site):
    image, mount_point = site.folder / "disk", site.folder / "the volume"
    with image.open("wb") as file:
        file.truncate(1 << 30)
    device = programs.run("losetup", "--find", "--show", image).strip()
    site.stack.callback(programs.run, "losetup", "--detach", device)

    def prepare():
        call = [DEPLOY / "host/prepare-volume.sh", device, mount_point, "nobody"]
        return subprocess.run(call, capture_output=True, text=True)

    for content in (b"precious", bytes(8)):
        with Path(device).open("r+b") as disk:
            disk.write(content)
        result = prepare()
        assert result.returncode == any(content), result.stderr
    try:
        assert "compress-force=zstd:3" in result.stdout
        file = mount_point / "data/base/1/2"
        file.parent.mkdir(parents=True)
        file.write_bytes(b"reading " * 100_000)
        programs.run("sync", file)
        wrapper = DEPLOY / "host/archiver-compsize"
        assert "zstd" in programs.run(wrapper, "--bytes", file)
        assert (
            subprocess.run([wrapper, "--bytes", mount_point], capture_output=True).returncode == 2
        )
    finally:
        programs.run("umount", mount_point)
    assert "holds data (btrfs)" in prepare().stderr
