"""The clustered tier in a tablespace of the primary."""

import os
import shutil
import subprocess

import psycopg
import pytest

from archiver.sandbox import btrfs
from tests.support.application import Application
from tests.support.refusals import assert_refused
from tests.support.site import JANUARY, create_database, day, drop_database, open_site
from tests.support.tablespaces import add_tablespace, indexes, init_primary, without_archive

BRIN, BTREE = "history_y2018m01_itemid_clock_brin", "history_y2018m01_itemid_clock_idx"
FILENODE = "SELECT pg_relation_filenode('history_y2018m01')"


def test_it_compresses_with_no_archive_and_no_change_of_settings(on_btrfs, site):
    without_archive(site)
    site.history(months=["2018-01"], series=5, step=60)
    name = add_tablespace(site, on_btrfs.data.parent)
    site.configure(tablespace=name)
    init_primary(site)
    assert site.sql("SELECT extname FROM pg_extension") == [("plpgsql",)]
    assert site.value("SHOW file_extend_method") == "posix_fallocate"
    checkpoints = site.admin("SELECT checkpoint_lsn FROM pg_control_checkpoint()")

    out = site.run("cluster", "2018-01").out
    assert f"clustered public.history 2018-01 in the tablespace {name}: 223,200 rows proven" in out
    assert "on disk (" in out
    month = site.partitions()["2018-01"]
    assert (month["tier"], month["tablespace"]) == ("clustered", name)
    assert month["bytes_source"] == "compsize"
    assert 0.12 < month["bytes"] / month["original_bytes"] < 0.22
    assert site.admin("SELECT checkpoint_lsn FROM pg_control_checkpoint()") == checkpoints
    assert indexes(site) == {BRIN: name, BTREE: name}
    assert site.value(
        "SELECT relallvisible > 0.95 * relpages FROM pg_class WHERE relname = 'history_y2018m01'"
    )
    assert "not compressing" not in site.run("check", code=2).out

    site.admin("CHECKPOINT")
    folder = site.admin(
        f"SELECT pg_tablespace_location(oid) FROM pg_tablespace WHERE spcname = '{name}'"
    )
    total = subprocess.check_output(["compsize", "-b", folder[0][0]], text=True)
    assert int(total.split("TOTAL")[1].split()[1]) == pytest.approx(month["bytes"], rel=0.03)

    # A rewrite of what is there already.
    site.run("compact", "2018-01")
    compacted = site.partitions()["2018-01"]
    assert compacted["original_bytes"] == month["original_bytes"]
    assert compacted["bytes"] == pytest.approx(month["bytes"], rel=0.03)

    # The same files without compression, as after a restore to a volume that lacks it.
    site.admin("CHECKPOINT")
    file = site.primary.data / site.value("SELECT pg_relation_filepath('history_y2018m01')")
    for path in (file, site.primary.data / site.value(f"SELECT pg_relation_filepath('{BTREE}')")):
        content = path.read_bytes()
        with path.open("wb") as plain:
            os.posix_fallocate(plain.fileno(), 0, len(content))
            plain.write(content)
    assert f"{name} is not compressing public.history 2018-01" in site.run("check", code=2).out

    # A tablespace on another file system is reported.
    site.configure(tablespace=add_tablespace(site, site.folder, "_plain"))
    assert "may not create tables in the tablespace" in site.run("check", code=2).out
    init_primary(site)
    assert "apparent size" in site.run("cluster", "2018-01").out
    assert "_plain is not compressing public.history 2018-01" in site.run("check", code=2).out


def test_all_that_is_native_goes_on_working(site):
    without_archive(site)
    site.history(key=True)
    site.sql("CREATE INDEX ON history (clock)")
    site.configure(tablespace=add_tablespace(site, site.folder, " Cold.1"))
    init_primary(site)
    before = site.dump("--exclude-schema=archiver")
    assert "would cluster" in site.run("cluster", "2018", "--dry-run").out
    with Application(site, unique=True).running():
        assert "pins" not in site.run("cluster", "2018").out
    assert "is already clustered" in site.run("cluster", "2018-01").out

    row = f"(7, {JANUARY}, 1, 0)"
    upsert = f"""INSERT INTO history AS h VALUES {row} ON CONFLICT (itemid, clock, ns)
                 DO UPDATE SET value = h.value + 1 RETURNING value"""
    assert [site.value(upsert), site.value(upsert)] == [1, 2]
    site.sql(f"""MERGE INTO history h USING (VALUES (7), (8)) AS s (itemid) ON h.itemid = s.itemid
                 WHEN MATCHED THEN UPDATE SET value = 5
                 WHEN NOT MATCHED THEN INSERT VALUES (s.itemid, {JANUARY}, 6, 0)""")
    assert site.sql("SELECT value FROM history WHERE itemid IN (7, 8) ORDER BY 1") == [(5,), (6,)]
    with pytest.raises(psycopg.errors.UniqueViolation):
        site.sql(f"INSERT INTO history VALUES {row}")

    # The owner's dump has the rows, and loads without the tablespace.
    dump, copy = site.folder / "dump", f"{site.database}_copy"
    options = [
        "--no-tablespaces",
        "--exclude-schema=archiver",
        site.primary.dsn(site.database, "app"),
    ]
    dump.write_text(site.primary.run("pg_dump", *options))
    create_database(site.primary, copy)
    site.stack.callback(drop_database, site.primary, copy)
    site.primary.run("psql", "-v", "ON_ERROR_STOP=1", "-f", dump, site.primary.dsn(copy, "app"))
    with site.primary.connect(copy) as restored:
        rows = restored.execute("SELECT ROW(h.*)::text FROM history AS h").fetchall()
    assert sorted(text for (text,) in rows) == site.rows()

    site.run("restore", "2018")
    assert site.tiers() == {"2018-01": "hot", "2018-02": "hot"}
    assert site.dump("--exclude-schema=archiver") == before
    assert site.leftovers() == []
    site.run("cluster", "2018-01")
    site.run("uninstall")
    assert sorted(indexes(site)) == ["history_y2018m01_clock_idx", "history_y2018m01_pkey"]


def test_by_way_of_the_archive_back_to_where_it_was(site):
    site.history(months=["2018-01"])
    home, cold = (add_tablespace(site, site.folder, suffix) for suffix in ("_home", "_cold"))
    site.admin(f"ALTER TABLE history_y2018m01 SET TABLESPACE {home}")
    site.sql("CREATE INDEX own ON history_y2018m01 (clock)")
    site.configure(tablespace=cold, keep_indexes=False, cluster_after="1 day", premake=0)
    site.init()
    before = site.dump("--table=history_y2018m01"), site.rows()
    original = site.partitions()["2018-01"]["bytes"]
    assert "init --move-keys" in site.night(day("2018-02-10"))
    assert indexes(site) == {BRIN: cold, BTREE: cold}
    site.run("move", "2018-01")
    assert site.partitions()["2018-01"]["original_bytes"] == pytest.approx(original, rel=0.2)
    assert "clusters it again" in site.run("restore", "2018-01").out
    assert site.tiers()["2018-01"] == "hot"
    assert (site.dump("--table=history_y2018m01"), site.rows()) == before


def test_keep_indexes_takes_effect_without_a_rewrite(site):
    without_archive(site)
    site.history(months=["2018-01"])
    site.sql("CREATE INDEX own ON history_y2018m01 (clock)")
    site.configure(premake=0)
    site.run("init", "--primary-admin", site.primary.dsn(), "--move-keys")
    site.run("cluster", "2018-01")
    assert indexes(site) == {BRIN: None}

    name = add_tablespace(site, site.folder)
    site.configure(tablespace=name, keep_indexes=["history_itemid_clock_idx"])
    init_primary(site)
    assert "clustered public.history 2018-01" in site.night(day("2018-02-10"))
    assert indexes(site) == {BRIN: name, BTREE: name}

    filenode = site.value(FILENODE)
    beside_both = ["history_y2018m01_itemid_brin", "own", BTREE]  # which serve the time better
    for setting, kept in ((["own"], [BRIN, "own"]), (False, [BRIN]), (True, beside_both)):
        site.configure(keep_indexes=setting)
        assert "would reindex" in site.run("run", "--dry-run").out
        assert "reindexed public.history 2018-01" in site.night(day("2018-02-11"))
        assert indexes(site) == dict.fromkeys(kept, name)
        assert site.tiers()["2018-01"] == "clustered"
    assert "reindexed" not in site.night(day("2018-02-12"))
    assert site.value(FILENODE) == filenode

    site.configure(keep_indexes=["own", "history_itemid_clock_idx", "history_itemid_clok_idx"])
    findings = site.run("check", code=2).out
    assert findings.count("keep_indexes names") == 1
    assert "did you mean history_itemid_clock_idx?" in findings

    # As an earlier release left it: with no btree, and no record of what it had.
    site.sql(f"DROP INDEX own, {BTREE}")
    site.admin("DELETE FROM archiver.clustered")
    site.run("restore", "2018-01")
    assert list(indexes(site)) == [BTREE]


def test_a_tablespace_that_cannot_be_used(site):
    site.history()
    site.init()
    site.configure(tablespace="nowhere")
    assert_refused(site, "cluster", "2018-01", saying="CREATE TABLESPACE")
    assert "there is no tablespace nowhere" in site.init(code=1).err
    assert "there is no tablespace nowhere" in site.findings()
    site.configure(tablespace=add_tablespace(site, site.folder))
    assert_refused(site, "cluster", "2018-01", "--dry-run", saying="archiver init --primary-admin")


def test_a_full_volume_fails_the_copy_and_not_the_primary(on_btrfs, clusters):
    volume = clusters.stack.enter_context(btrfs.mounted(clusters.folder / "small", 300 << 20))
    primary = clusters.new("primary")
    with open_site(primary, primary) as site:
        without_archive(site)
        site.history(months=["2018-01"], series=5, step=60)
        site.configure(tablespace=add_tablespace(site, volume))
        init_primary(site)
        application, total = site.connect(), "SELECT count(*), sum(ns) FROM history"
        before = application.execute(total).fetchall()
        with (volume / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(volume).free - (1 << 20))
        assert "No space left" in site.run("cluster", "2018-01", code=1).err
        site.admin("CHECKPOINT")
        assert (site.tiers(), site.leftovers()) == ({"2018-01": "hot"}, [])
        (volume / "ballast").unlink()
        subprocess.run(["btrfs", "filesystem", "sync", volume], check=True)
        site.run("cluster", "2018-01")
        assert application.execute(total).fetchall() == before
