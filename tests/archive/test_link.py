"""What the primary needs of an archive, and moving between archives."""

import shutil
import subprocess

import psycopg
import pytest

from archiver.sandbox import programs
from archiver.sandbox.pair import running
from archiver.sandbox.server import Server
from tests.support.application import Application
from tests.support.site import DEPLOY, create_database, open_site


def test_another_encoding(servers):
    with open_site(servers.primary, servers.archive, "TEMPLATE template0 ENCODING LATIN1") as site:
        site.history()
        assert "encoding LATIN1" in site.init(code=1).err


def test_another_collation(servers):
    with open_site(servers.primary, servers.archive, "TEMPLATE template0 LOCALE 'C.utf8'") as site:
        site.archived()  # no column is affected
        with pytest.raises(psycopg.errors.CollationMismatch):
            site.sql("ALTER TABLE history ADD note text")
        site.run("restore", "2018-01")
        site.sql("ALTER TABLE history ADD note text")
        assert "Filters on note" in site.run("move", "2018-02", code=1).err


def test_collations_are_compared_by_behaviour(site):
    site.history()
    create = "DROP COLLATION IF EXISTS mine CASCADE; CREATE COLLATION mine (locale = '{}')"
    site.sql(create.format("C.utf8") + "; ALTER TABLE history ADD note text COLLATE mine")
    site.init()
    site.on_archive(create.format("C"))
    assert "Filters on note" in site.run("move", "2018-01", code=1).err
    site.on_archive(create.format("C.UTF-8"))
    site.run("move", "2018-01")
    assert "orders text otherwise" not in site.run("check", code=2).out
    site.on_archive("ALTER COLLATION mine RENAME TO was_mine;" + create.format("C"))
    assert "orders text otherwise" in site.run("check", code=2).out


def test_an_archive_without_fsync_or_passwords(site, servers):
    careless = Server(servers.archive.bin, site.folder / "careless")
    with running(careless, "--auth=trust", fsync="off"), open_site(site.primary, careless) as other:
        other.history()
        assert "fsync = off" in other.init(code=1).err
        careless.configure(fsync="on")
        careless.stop()
        careless.start()
        assert "scram-sha-256" in other.init(code=1).err
        other.settings["primary"]["dsn"] = site.primary.dsn(other.database)  # whom FDW would serve
        other.init("--adopt", code=1)
        assert "without asking for a password" in other.run("move", "2018-01", code=1).err
        assert set(other.tiers().values()) == {"hot"}


@pytest.mark.layouts_take_turns
def test_draining_one_archive_into_another(site, clusters, layout):
    site.add_archive("newer", clusters.new("newer", 18))
    site.configure(archive="cold")
    site.archived(layout, series=10)
    site.run("move", "2018-02")
    site.configure(rate_limit="500 kB/s")
    application = Application(site)
    with application.running():
        site.run("move", "2018-01", "--to", "newer")
    plan = "\n".join(line for (line,) in site.sql("EXPLAIN SELECT * FROM history"))
    assert plan.count("Async Foreign Scan") == 2
    site.run("move", "2018", "--to", "newer")
    assert site.leftovers() == []
    del site.settings["archives"]["cold"]
    site.configure(archive="newer")
    site.run("verify")
    application.compare()


def test_a_move_over_verified_tls(site, clusters):
    server = clusters.new("secure")
    create_database(server, "archive")
    certificate, key = server.data / "server.crt", server.data / "server.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=archive", "-addext",
         "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
        check=True, capture_output=True,
    )  # fmt: skip
    programs.hand_over(key).chmod(0o600)
    authority = shutil.copy(certificate, site.folder / "ca.crt")
    with (server.data / "postgresql.conf").open("a") as conf:
        conf.write((DEPLOY / "host/postgresql.conf").read_text())
    rules = (DEPLOY / "host/pg_hba.conf").read_text().replace("archiver ", "tool ")
    (server.data / "pg_hba.conf").write_text(
        rules.replace("192.0.2.10", "127.0.0.1").replace("192.0.2.20", "127.0.0.1")
    )
    server.stop()
    server.start()
    site.archives["cold"] = (server, "archive")
    site.settings["archives"]["cold"]["dsn"] = (
        f"{server.dsn('archive', 'tool')} sslmode=verify-full sslrootcert={authority}"
    )
    assert site.archived() == site.rows()
    assert site.value(
        "SELECT bool_and('sslmode=verify-full' = ANY (srvoptions)) FROM pg_foreign_server"
    )
