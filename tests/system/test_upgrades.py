"""Different major versions, and pg_upgrade as in docs/operations.md."""

from dataclasses import replace

import pytest

from archiver.sandbox import programs
from tests.support.application import Application
from tests.support.site import JANUARY

LATE = f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)"


@pytest.mark.parametrize(
    ("primary", "archive"),
    [
        (15, 18),
        (17, 16),
        pytest.param(18, 15, marks=pytest.mark.thorough),
        pytest.param(16, 17, marks=pytest.mark.thorough),
    ],
)
def test_different_majors(clusters, primary, archive):
    site = clusters.site(primary, archive)
    site.history(key=True)
    site.sql("""CREATE TYPE state AS ENUM ('on'); ALTER TABLE history ADD s state[] DEFAULT '{on}',
        ADD at timestamptz DEFAULT now(), ADD j jsonb DEFAULT '[1.0]', ADD u uuid DEFAULT gen_random_uuid(),
        ADD id bigint NOT NULL DEFAULT 0; ALTER TABLE history ALTER id DROP DEFAULT;
        ALTER TABLE history ALTER id ADD GENERATED ALWAYS AS IDENTITY""")
    site.init("--move-keys")
    schema = site.dump("--schema=public")
    application = Application(site, unique=True)
    with application.running():
        site.run("move", "2018-01")
        site.run("move", "2018-02", "--layout", "columnar")
    site.run("verify")
    site.run("restore", "2018")
    application.compare()
    assert site.dump("--schema=public") == schema
    site.run("run")
    site.run("check", code=1)  # the years since 2018 are a hole


def upgrade(clusters, old, major):
    new = replace(
        old, bin=programs.postgresql(major), data=old.data.with_name(f"{old.data.name}{major}")
    )
    new.create("--no-data-checksums")
    clusters.stack.callback(new.stop)
    old.stop("fast")
    for server in (old, new):  # pg_upgrade talks to both through a socket
        hba = server.data / "pg_hba.conf"
        hba.write_text("local all all trust\n" + hba.read_text())
    programs.run(
        new.bin / "pg_upgrade", "--link", "--no-sync", "--no-statistics", "-U", "postgres",
        "-b", old.bin, "-d", old.data, "-D", new.data, "-p", str(old.port), "-P", str(old.port),
        unprivileged=True, cwd=clusters.folder,
    )  # fmt: skip
    new.start()
    return new


def test_pg_upgrade_of_each_side(clusters):
    site = clusters.site()
    site.archived()
    site.run("move", "2018-02", "--layout", "columnar")
    site.sql(LATE)
    site.run("run")
    before = site.rows()
    statistics = "SELECT count(DISTINCT tablename) FROM pg_stats WHERE tablename ~ '^history_y2018' AND tablename !~ '_late$'"

    site.archives["cold"] = (upgrade(clusters, site.archive, 18), site.archives["cold"][1])
    assert site.on_archive(statistics) == [(0,)]
    site.run("run")
    assert site.on_archive(statistics) == [(2,)]

    site.primary = upgrade(clusters, site.primary, 18)
    assert site.sql("UPDATE history SET value = 0 WHERE itemid = 1") == 1  # it is no copy
    assert site.rows() == before
    assert site.admin(statistics) == [(0,)]
    site.run("init", "--adopt")
    site.run("run")
    assert site.admin(statistics) == [(2,)]
    site.run("verify")
    site.run("restore", "2018")
    assert site.rows() == before
