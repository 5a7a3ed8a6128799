"""Backing up and restoring, as in docs/operations.md."""

from archiver.sandbox import btrfs, programs
from archiver.sandbox.pair import running
from archiver.sandbox.server import Server
from tests.support.site import JANUARY, open_site

LATE = f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)"


def test_backups_in_the_right_order_and_in_the_wrong_one(clusters):
    site = clusters.site()
    site.archived()
    stale = clusters.backup(site.archive, "stale")
    site.sql(LATE)
    site.run("run")
    before = site.rows()
    primary, archive = clusters.backup(site.primary, "p"), clusters.backup(site.archive, "a")
    for lost, restored in ((site.primary, primary), (site.archive, archive)):
        lost.stop()
        restored.port = lost.port
        restored.start()
    site.run("verify")
    assert site.rows() == before

    archive.stop()
    stale.port = archive.port
    stale.start()
    site.sql(LATE)  # a new write must not cover up for the lost one
    assert "older backup" in site.run("verify", code=1).err
    assert "older backup" in site.run("run", code=1).err


def test_a_btrfs_snapshot_is_a_backup(on_btrfs, site):
    with btrfs.mounted(site.folder / "volume") as volume:
        programs.run("btrfs", "subvolume", "create", volume / "data")
        server = Server(site.archive.bin, volume / "data" / "pg")
        with running(server), open_site(site.primary, server) as own:
            before = own.archived()
            programs.run("btrfs", "subvolume", "snapshot", volume / "data", volume / "snapshot")
            server.stop()
            server.data = volume / "snapshot" / "pg"
            (server.data / "postmaster.pid").unlink()
            server.start()
            own.run("verify")
            assert own.rows() == before
