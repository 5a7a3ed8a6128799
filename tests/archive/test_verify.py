import pytest

from tests.support.site import IN_JANUARY, JANUARY


def test_the_applications_writes_are_not_damage(site, layout):
    site.archived(layout)
    site.sql(
        f"INSERT INTO history VALUES (1, {JANUARY}, 'inf'::float8 - 'inf', 1), (1, {JANUARY}, '-0',"
        " 1)"
    )
    site.sql(f"UPDATE history SET value = value / 3 WHERE itemid = 10001 AND {IN_JANUARY}")
    site.sql(f"DELETE FROM history WHERE itemid = 10002 AND clock < {JANUARY + 86400}")
    assert "2,210 rows intact" in site.run("verify", "2018-01").out
    assert site.partitions()["2018-01"]["rows"] == 2210


@pytest.mark.layouts_take_turns
@pytest.mark.parametrize(
    ("damage", "saying"),
    [
        (f"UPDATE {{}} SET value = value + 1e-9 WHERE clock = {JANUARY}", "other values"),
        (
            f"UPDATE {{}} SET itemid = itemid + (1::bigint << 32) + 1 WHERE clock = {JANUARY}",
            "other values",
        ),
        (f"DELETE FROM {{}} WHERE clock = {JANUARY}", "2,231 rows where there should be 2,232"),
        ("ALTER TABLE {} RENAME TO gone", "missing"),
    ],
)
def test_damage_is_found_and_never_copied_on(site, layout, damage, saying):
    site.archived(layout)
    site.on_stored(damage)
    for command in ("verify", "compact", "restore"):
        error = site.run(command, "2018-01", code=1).err
        assert "public.history 2018-01 is damaged" in error
        assert saying in error


def test_damage_can_be_accepted(site):
    site.archived()
    site.on_stored(f"DELETE FROM {{}} WHERE clock = {JANUARY}")
    site.run("compact", "2018-01", "--accept-damage")
    assert "2,231 rows intact" in site.run("verify").out


def test_other_bounds_are_found(site):
    site.archived()
    site.sql(f"""ALTER TABLE history DETACH PARTITION history_y2018m01;
        ALTER TABLE history ATTACH PARTITION history_y2018m01 FOR VALUES FROM ({JANUARY}) TO ({JANUARY + 86400})""")
    assert "other bounds" in site.run("verify", code=1).err


def test_compact_sorts_late_rows_in_and_gives_space_back(site):
    site.archived(series=20)
    site.sql(
        f"DELETE FROM history WHERE itemid > 10004; INSERT INTO history VALUES (1, {JANUARY}, 1, 1)"
    )
    before, size = site.rows(), site.on_archive(f"SELECT pg_relation_size('{site.stored()}')")[0][0]
    site.run("compact", "2018-01")
    stored = site.on_stored("SELECT itemid, clock FROM {} ORDER BY ctid")
    assert stored == sorted(stored)
    assert site.on_archive(f"SELECT pg_relation_size('{site.stored()}')")[0][0] < size / 3
    assert site.rows() == before
