"""Real compression and real sizes."""

import shutil
import subprocess

import pytest

from archiver.sandbox import btrfs
from archiver.sandbox.pair import running
from archiver.sandbox.server import Server
from tests.support.site import open_site


def set_extend_method(site, method):
    site.on_archive(f"ALTER SYSTEM SET file_extend_method = {method}")
    site.on_archive("SELECT pg_reload_conf()")


@pytest.mark.parametrize(
    ("method", "saying"), [("write_zeros", "CLUSTER skipped"), ("posix_fallocate", "CLUSTER ran")]
)
def test_the_month_is_compressed(on_btrfs, site, method, saying):
    site.history(months=["2018-01"], series=10, step=60)
    site.init()
    set_extend_method(site, method)
    assert saying in site.run("move", "2018-01").out
    month = site.partitions()["2018-01"]
    assert month["bytes_source"] == "compsize"
    # With few series the source's btree is tighter than that of the reference month.
    assert 0.10 < month["bytes"] / month["original_bytes"] < 0.145
    [(path,)] = site.on_archive(f"SELECT pg_relation_filepath('{site.stored()}')")
    total = subprocess.check_output(["compsize", "-b", site.archive.data / path], text=True)
    assert int(total.split("TOTAL")[1].split()[1]) == pytest.approx(month["bytes"], rel=0.01)
    site.run("compact", "2018-01", "--layout", "columnar")
    assert site.partitions()["2018-01"]["bytes"] < month["bytes"] / 2


def test_without_compsize_sizes_are_called_apparent(site):
    site.history()
    site.settings["archives"]["cold"]["compsize"] = "no-such-program"
    site.init()
    assert "apparent size" in site.run("move", "2018-01").out
    month = site.partitions()["2018-01"]
    assert month["bytes_source"] == "apparent"
    assert [(month["bytes"],)] == site.on_archive(
        f"SELECT pg_total_relation_size('{site.stored()}')"
    )


def test_a_configured_command_and_an_archive_that_does_not_compress(on_btrfs, site):
    site.history(months=["2018-01"], series=30)
    site.settings["archives"]["cold"]["compsize"] = f"env LC_ALL=C {shutil.which('compsize')}"
    site.init()
    site.run("move", "2018-01")
    assert "not compressing" not in site.findings()
    assert site.partitions()["2018-01"]["bytes_source"] == "compsize"
    [(path,)] = site.on_archive(f"SELECT pg_relation_filepath('{site.stored()}')")
    file = site.archive.data / path
    content = file.read_bytes()
    subprocess.run(
        f"truncate -s 0 {file}; fallocate -l {len(content)} {file}", shell=True, check=True
    )
    subprocess.run(
        ["dd", f"of={file}", "conv=notrunc,fsync", "status=none"], input=content, check=True
    )
    site.run("status", "--measure")
    assert "not compressing public.history 2018-01" in site.findings()


def test_a_full_archive_disk(on_btrfs, site):
    with btrfs.mounted(site.folder / "small", 300 << 20) as volume:
        server = Server(site.archive.bin, volume / "data")
        # As recommended, the WAL is elsewhere, so the server outlives its full disk.
        wal = site.folder / "wal"
        wal.mkdir()
        shutil.chown(wal, "nobody")
        with running(server, f"--waldir={wal}"), open_site(site.primary, server) as small:
            small.history(months=["2018-01"], series=10, step=60)
            small.init()
            before = small.sql("SELECT count(*), sum(ns) FROM history")
            small.on_archive("CHECKPOINT")
            subprocess.run(
                [
                    "fallocate",
                    "-l",
                    str(shutil.disk_usage(volume).free - (4 << 20)),
                    volume / "ballast",
                ],
                check=True,
            )
            assert "make room" in small.run("move", "2018-01", code=1).err
            assert small.tiers() == {"2018-01": "hot"}
            (volume / "ballast").unlink()
            subprocess.run(["btrfs", "filesystem", "sync", volume], check=True)
            small.run("move", "2018-01")
            assert small.sql("SELECT count(*), sum(ns) FROM history") == before
            assert small.leftovers() == []
