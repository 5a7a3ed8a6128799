"""WAL receivers, and servers that refuse what stock PostgreSQL on Linux allows."""

import subprocess
from contextlib import closing

from archiver.db import PRIMARY, Session
from tests.support.proxy import Network
from tests.support.site import eventually

REFUSE_POSITIONS = """REVOKE EXECUTE ON FUNCTION
    pg_current_wal_flush_lsn, pg_current_wal_lsn, pg_current_wal_insert_lsn FROM PUBLIC"""


def start_receiver(site):
    """As Barman runs it: with a slot, and flushing only a segment that is full."""
    folder = site.folder / "wal"
    folder.mkdir()
    site.admin(f"SELECT pg_create_physical_replication_slot('{site.database}', true)")
    site.stack.callback(site.admin, f"SELECT pg_drop_replication_slot('{site.database}')")
    receivers = "SELECT FROM pg_stat_replication WHERE write_lsn IS NOT NULL"
    site.stack.callback(eventually, lambda: not site.admin(receivers))
    call = [site.primary.bin / "pg_receivewal", "--status-interval=1", "--slot", site.database]
    receiver = subprocess.Popen([*call, "--directory", folder, "--dbname", site.primary.dsn()])
    site.stack.enter_context(receiver)
    site.stack.callback(receiver.kill)
    eventually(lambda: site.admin(receivers))


def test_a_receiver_is_judged_by_what_it_has_written(site):
    start_receiver(site)
    site.settings["primary"]["standby_patience"] = "15 s"
    site.archived()
    assert site.leftovers() == []
    assert site.admin("SELECT flush_lsn < write_lsn FROM pg_stat_replication") == [(True,)]

    # With someone to wait for, the position is needed after all.
    site.admin(REFUSE_POSITIONS)
    assert "grant EXECUTE" in site.run("move", "2018-02", code=1).err
    assert site.tiers()["2018-02"] == "hot"


def test_servers_that_tell_no_wal_position_as_aurora(site):
    site.admin(REFUSE_POSITIONS)
    site.on_archive(REFUSE_POSITIONS)
    before = site.archived()
    site.run("compact", "2018-01")
    site.findings()
    site.run("restore", "2018-01")
    assert site.rows() == before
    assert site.leftovers() == []


class AsWindows(Network):
    """Spoils the value, so that the server refuses it with the SQLSTATE that Windows gives."""

    def _send(self, server, data):
        super()._send(
            server, data.replace(b"check_interval = '200ms'", b"check_interval = '-20ms'")
        )


def test_a_server_that_cannot_watch_its_clients_as_on_windows(site):
    site.history()
    site.init()
    network = site.stack.enter_context(closing(AsWindows()))
    direct = site.settings["primary"]["dsn"]
    for dsn, interval in ((direct, "200ms"), (network.route(direct, site.primary.port), "0")):
        with closing(Session(PRIMARY, dsn)) as session:
            assert session.value("SHOW client_connection_check_interval") == interval
            assert session.value("SHOW row_security") == "off"
    archive = site.settings["archives"]["cold"]
    archive["dsn"] = network.route(archive["dsn"], site.archive.port)
    site.run("move", "2018-01")
    assert site.tiers()["2018-01"] == "archived"
