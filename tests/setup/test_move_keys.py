"""Moving keys between the parent and its partitions."""

from tests.support.site import FEBRUARY


def test_keys_move_down_without_a_rebuild_and_back_up(site):
    site.history(key=True)
    site.sql("CREATE TABLE history_default PARTITION OF history DEFAULT")
    files = (
        "SELECT relname, relfilenode FROM pg_class WHERE relname ~ '^history_.*_pkey' ORDER BY 1"
    )
    schema, indexes = site.dump("--schema=public"), site.sql(files)
    site.init()
    assert "DROP CONSTRAINT" in site.run("init", "--move-keys", "--dry-run").out
    site.run("init", "--move-keys")
    assert site.sql(files) == indexes
    site.run("move", "2018-01")
    assert "archiver restore" in site.run("init", "--restore-keys", code=1).err
    site.run("restore", "2018-01")
    site.sql("ALTER TABLE history_y2018m02 DROP CONSTRAINT history_y2018m02_pkey")
    assert "built history_y2018m02_pkey" in site.run("init", "--move-keys").out
    site.run("init", "--restore-keys")
    assert site.dump("--schema=public") == schema
    site.sql(
        f"INSERT INTO history VALUES (1, {FEBRUARY}, 0, 0) ON CONFLICT (itemid, clock,"
        " ns) DO NOTHING"
    )
    assert site.leftovers() == []
