"""`run` keeps `export_to` up to date and drops nothing that is not there; erasure reaches it."""

from archiver import config_file
from archiver.cli.terminal import Terminal
from archiver.db import Context
from archiver.export.erase import erase_exported
from archiver.tables.observe import configured, observe
from tests.support import exports
from tests.support.site import FEBRUARY, IN_JANUARY, JANUARY, day


def test_run_exports_what_is_archived_and_again_when_it_changes(site):
    place = site.folder / "lake"
    site.history()
    site.configure(archive_after="1 month", export_to=str(place), create_partitions=False)
    site.init()
    night, total = day("2018-03-05"), f"SELECT count(*) FROM history WHERE {IN_JANUARY}"
    assert "exported public.history 2018-01" in site.night(night)
    assert "nothing to do" in site.night(night)
    assert exports.count(place) == site.value(total)

    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")
    site.night(night)
    assert exports.count(place) == site.value(total)
    site.sql("ALTER TABLE history RENAME ns TO nanos")
    site.night(night)
    assert exports.count(place, "nanos >= 0") == site.value(total)
    (exports.folder(place) / "part-0.parquet").write_bytes(b"")
    site.night(night)
    assert exports.count(place) == site.value(total)
    assert "nothing to do" in site.night(night)

    # Damage on the archive does not reach the backup.
    written = exports.files(place)
    site.on_stored("DELETE FROM {} WHERE itemid = 10000")
    assert "is damaged" in site.run("export", "2018-01", code=1).err
    assert exports.files(place) == written


def test_nothing_is_dropped_or_purged_until_it_is_exported(site):
    place = site.folder / "lake"
    before = site.archived(months=("2018-01", "2018-02", "2018-03"))
    place.touch()
    site.configure(drop_after="1 month", export_to=str(place), create_partitions=False)
    assert "cannot write to" in site.run("run", code=1).err
    assert site.rows() == before

    # These two reach the trash unexported, as does a write just before the drop.
    del site.settings["tables"]["history"]["export_to"]
    site.night(day("2018-04-05"))
    site.configure(export_to=str(place))
    assert "cannot write to" in site.run("run", code=1).err
    place.unlink()
    out = site.night(day("2018-05-05"))
    assert (out.count("dropped"), out.count("purged"), site.rows()) == (1, 2, [])
    site.run("import", "2018")
    assert site.rows() == before

    # March is in the trash and, imported, in the table. Its old self must not undo its changes.
    site.sql("DELETE FROM history WHERE itemid = 10000")
    left = len(site.rows())
    site.night(day("2018-06-05"))
    site.night(day("2018-07-05"))
    assert exports.count(place) == left
    assert site.admin("SELECT count(*) FROM archiver.trash") == [(0,)]


def erase(site, where, **options):
    site.write_config()
    with Context(config_file.load(site.path), Terminal()) as context:
        [table], _ = configured(context)
        return erase_exported(context, observe(context, table), where, **options)


def test_erasure_reaches_dropped_periods_drafts_and_earlier_names(site):
    place = site.folder / "lake"
    site.history()
    site.sql(f"""CREATE TABLE items AS SELECT 10000 AS item UNION SELECT 10001;
                 INSERT INTO history VALUES (10000, {FEBRUARY}, 'NaN', 0)""")
    site.configure(export_to=str(place))
    site.init()
    site.run("export", "2018")
    # Once its rows are deleted, this condition matches nothing, so their periods are exported anew.
    circular = "clock IN (SELECT clock FROM history WHERE itemid = 7)"
    site.sql(f"INSERT INTO history VALUES (7, {FEBRUARY - 2}, 0, 0)")
    site.run("export", "2018-01")
    site.sql(f"DELETE FROM history WHERE {circular}")
    assert (erase(site, circular).errors, exports.count(place, "itemid = 7")) == ([], 0)

    draft = exports.folder(place) / "_0123456789.part-0.draft"
    draft.write_bytes((exports.folder(place) / "part-0.parquet").read_bytes())
    site.sql("ALTER TABLE history RENAME itemid TO item; ALTER TABLE history RENAME TO readings")
    staying = site.rows("(SELECT * FROM readings WHERE item < 10002)")
    site.sql("DROP TABLE history_y2018m01, history_y2018m02")
    site.only("readings", export_to=str(place))

    where = "NOT EXISTS (SELECT FROM items i WHERE i.item = readings.item) -- 100% {gone}"
    written = exports.files(place)
    assert erase(site, where, dry_run=True).rows == {"2018-01": 744, "2018-02": 672}
    assert "nope" in erase(site, "nope = 1", dry_run=True).errors[0].message
    assert exports.files(place) == written
    done = erase(site, where)
    assert (done.rows, done.errors) == ({"2018-01": 744, "2018-02": 672}, [])
    assert (exports.count(place, "itemid = 10002"), draft.exists()) == (0, False)
    assert exports.count(place, "value > 1e300") == 1
    assert erase(site, where).rows == {}
    site.run("import", "2018", "--table", "readings", "--from", f"{place}/public.history")
    assert site.rows("readings") == staying

    (exports.folder(place) / "_manifest.json").unlink()
    (exports.folder(place, "2018-02") / "part-0.parquet").write_bytes(b"")
    site.sql("ALTER TABLE readings RENAME TO history")
    site.only("history", export_to=str(place))
    [unlisted] = erase(site, "item = 10002").errors
    assert "period=2018-01 may still have such rows: no manifest lists" in unlisted.message
    assert exports.count(place, "period = '2018-02'") == 1345  # written anew from the table
