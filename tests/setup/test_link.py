"""Changing a link that is in use, and noticing one that is wrong."""

from archiver.sandbox import programs
from tests.support.clusters import link_to
from tests.support.proxy import PHASES, intercepted
from tests.support.site import JANUARY, create_database, drop_database, open_site

LINK = (
    "SELECT srvoptions, umoptions FROM pg_foreign_server s JOIN pg_user_mappings ON srvid = s.oid"
)


def copy_of_archive(site):
    """A database beside the archive with all that it has now. Returns its name."""
    server, database = site.archives["cold"]
    create_database(server, copy := f"{database}_stale")
    site.stack.callback(drop_database, server, copy)
    copy_database(site, server.dsn(database), server.dsn(copy))
    return copy


def copy_database(site, source, target):
    dump = programs.hand_over(site.folder) / "dump"
    site.archive.run("pg_dump", "-Fc", "-f", dump, source)
    site.archive.run("pg_restore", "-d", target, dump)


def test_init_leaves_the_link_alone_unless_the_new_one_works(site):
    before, cold = site.archived(step=86400), site.settings["archives"]["cold"]
    link, dsn, stale = site.admin(LINK), cold["dsn"], copy_of_archive(site)
    empty = f"{site.database}_empty"
    create_database(site.archive, empty)
    site.stack.callback(drop_database, site.archive, empty)
    for change, saying in (
        ({"link": "dbname=typo"}, "as the primary sees it"),
        ({"link": f"dbname={stale}"}, "another database than its dsn"),
        ({"dsn": site.archive.dsn(empty, "tool")}, "lacks 1 of the 1 table"),
    ):
        cold.update({"dsn": dsn, "link": ""} | change)
        for options in ([], ["--dry-run"], ["--new-password"], ["--adopt"]):
            assert saying in site.init(*options, code=1).err
            assert (site.admin(LINK), site.rows()) == (link, before)
    with site.archive.connect(empty) as untouched:
        assert not untouched.execute("SELECT FROM pg_namespace WHERE nspname ~ 'archiver'").rowcount

    cold.update(dsn=site.archive.dsn(stale, "tool"), link="")  # the archive has really moved
    site.run("init")
    assert site.rows() == before
    assert f"dbname={stale}" in site.admin(LINK)[0][0]


def test_an_archive_that_moves_by_a_dump(site, clusters):
    """There the link's role needs a new password, so the proof can only come last."""
    before, link = site.archived(step=86400), site.admin(LINK)
    new, (old, database) = clusters.new("new"), site.archives["cold"]
    create_database(new, database)
    role = dict(option.split("=") for option in link[0][1])["user"]
    with new.connect() as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN")
    copy_database(site, old.dsn(database), new.dsn(database))
    site.archives["cold"] = (new, database)
    site.settings["archives"]["cold"] = {"dsn": new.dsn(database, "tool"), "link": "dbname=typo"}
    site.init("--new-password", code=1)
    assert (site.admin(LINK), site.rows()) == (link, before)
    del site.settings["archives"]["cold"]["link"]
    site.init("--new-password")
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)")
    site.run("verify")


def test_a_link_that_leads_to_a_stale_copy_of_the_archive(site):
    site.history(step=86400)
    before = site.rows()
    with intercepted(site) as network:
        site.init()
        network.at(*PHASES["clean-up"], do=lambda: link_to(site, dbname=copy_of_archive(site)))
        assert "another database than its dsn" in site.run("move", "2018-01", code=1).err
        assert site.admin("SELECT count(*) FROM pg_class WHERE relname ~ '^old_[0-9a-f]+$'") == [
            (1,)
        ]
        assert site.rows() == before  # the copy has the same rows, and is refused all the same
        assert "another database than its dsn" in site.run("verify", code=1).err
        assert "another database than its dsn" in site.run("check", code=2).out
        site.run("init")
        site.run("move", "2018-01")
        site.run("verify")
    assert site.leftovers() == []


def test_health_is_measured_through_the_link(site):
    before = site.archived(step=86400)
    role = dict(option.split("=") for option in site.admin(LINK)[0][1])["user"]
    metrics = ["status", "--format", "prometheus"]
    assert 'archiver_archive_up{archive="cold"} 1' in site.run(*metrics).out
    site.on_archive(f"ALTER ROLE {role} NOLOGIN")
    assert "CRITICAL: the link from the primary to archive cold does not work" in site.findings()
    assert 'archiver_archive_up{archive="cold"} 0' in site.run(*metrics).out
    assert "not permitted to log in" in site.run("run", code=1).err
    site.run("restore", "2018-01")  # which needs no link
    assert site.rows() == before


def test_settings_that_do_not_reach_the_link(clusters):
    site = clusters.site(15, 18)
    site.settings["archives"]["cold"]["dsn"] += (
        " require_auth=scram-sha-256 sslnegotiation=postgres"
    )
    before = site.archived(step=86400)
    assert "require_auth" not in str(site.admin(LINK))
    site.on_archive(f"ALTER DATABASE {site.archives['cold'][1]} SET transaction_timeout = 300")
    slow = "BEGIN; SELECT count(*) FROM history; SELECT pg_sleep(0.6); SELECT count(*) FROM history"
    assert site.sql(slow) == [(len(before),)]

    link_to(site, options="-c jit=off")  # as one made for an older archive lacks it
    site.run("run")
    assert site.sql(slow) == [(len(before),)]


def test_the_password_is_not_in_pg_stat_statements(clusters):
    tracking = {"shared_preload_libraries": "pg_stat_statements", "pg_stat_statements.track": "all"}
    primary, archive = (clusters.new(name, **tracking) for name in ("primary", "archive"))
    with open_site(primary, archive) as site:
        before = site.archived(step=86400)
        passwords = [site.admin(LINK)[0][1][1].removeprefix("password=")]
        refused = site.run("init", "--new-password", "--archive-admin", archive.dsn(), code=1)
        assert "--primary-admin" in refused.err
        assert site.rows() == before
        site.init("--new-password")
        passwords.append(site.admin(LINK)[0][1][1].removeprefix("password="))
        assert site.rows() == before
        assert len(set(passwords)) == 2
        for server in (primary, archive):
            texts = (server.data / "pg_stat_tmp/pgss_query_texts.stat").read_text(errors="replace")
            assert "archiver_secret" in texts or "CREATE SCHEMA" in texts
            assert not [secret for secret in (*passwords, "SCRAM-SHA-256$") if secret in texts]
