"""Connections that fail, and those that we cannot use."""

import subprocess
from contextlib import closing

import pytest

from archiver.db import PRIMARY, Session
from archiver.db.session import KEPT_PLANS
from archiver.db.sql import sql
from archiver.sandbox.server import free_port
from tests.support import debian
from tests.support.refusals import assert_refused
from tests.support.site import JANUARY, eventually


def test_a_prepared_query_follows_a_name_to_another_table(site):
    def oid_of(name):
        return session.prepared_rows(sql("SELECT {}::regclass::oid", name))[0][0]

    site.sql("CREATE TABLE a (); CREATE TABLE b ()")
    with closing(Session(PRIMARY, site.settings["primary"]["dsn"])) as session:
        a, b = oid_of("public.a"), oid_of("public.b")
        site.sql("ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a")
        assert (oid_of("public.a"), oid_of("public.c")) == (b, a)
        for n in range(3 * KEPT_PLANS):
            assert session.prepared_rows(sql("SELECT {}", n)) == [(n,)]
        assert session.value("SELECT count(*) FROM pg_prepared_statements") <= KEPT_PLANS
        assert oid_of("public.a") == b
        session.close()
        assert oid_of("public.a") == b


def test_role_level_settings_do_not_reach_us(site, layout):
    site.admin(f"""ALTER DATABASE {site.database} SET extra_float_digits = -10;
        ALTER DATABASE {site.database} SET DateStyle = 'German';
        ALTER DATABASE {site.database} SET default_transaction_isolation = 'serializable';
        ALTER ROLE tool IN DATABASE {site.database} SET idle_in_transaction_session_timeout = 50""")
    site.on_archive(f"ALTER DATABASE {site.database}_cold SET synchronous_commit = off")
    site.history()
    site.configure(rate_limit="500 kB/s")
    site.init()
    site.run("move", "2018-01", "--layout", layout)
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, pi(), 1)")
    site.run("verify")
    assert site.value("SELECT value = pi() FROM history WHERE itemid = 1")
    assert "synchronous_commit=on" in site.value(
        "SELECT min(srvoptions::text) FROM pg_foreign_server"
    )


@pytest.mark.parametrize("side", ["primary", "archive"])
@pytest.mark.parametrize(
    ("change", "saying"),
    [("password=hunter2", "password authentication failed"), ("port={}", "cannot connect")],
)
def test_a_server_that_does_not_let_us_in(site, side, change, saying):
    site.history()
    site.init()
    section = site.settings["primary"] if side == "primary" else site.settings["archives"]["cold"]
    section["dsn"] += " " + change.format(free_port())
    assert "hunter2" not in assert_refused(site, "move", "2018", saying=saying).text


def test_a_connection_pooler(as_root, site):
    site.history()
    site.init()
    folder, port = site.folder / "pgbouncer", free_port()
    environment = debian.unpack(["pgbouncer", "libc-ares2"], folder)
    (folder / "ini").write_text(
        f"[databases]\n{site.database} = {site.primary.dsn(site.database, 'tool')}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = transaction\nlogfile = {folder}/log\n"
    )
    call = [folder / "files/usr/sbin/pgbouncer", "--quiet", folder / "ini"]
    pooler = site.stack.enter_context(subprocess.Popen(call, env=environment, user="nobody"))
    site.stack.callback(pooler.kill)
    eventually(lambda: (folder / "log").exists() and "process up" in (folder / "log").read_text())
    site.settings["primary"]["dsn"] += f" port={port}"
    assert_refused(site, "move", "2018-01", saying="connection pooler")
