import re

import pytest
from psycopg.errors import UniqueViolation

from tests.support.proxy import PHASES
from tests.support.site import IN_JANUARY, JANUARY


def schema_of(site):
    """A merge makes a new table on the archive, whose name ends in another id."""
    return [
        re.sub(r"('history_\w+_)[0-9a-f]{10}'", r"\1'", line)
        for line in site.dump("--schema=public")
    ]


def test_an_outage(site, layout):
    site.archived(layout, key=True)
    site.run("move", "2018-02")
    before, schema = site.rows(), schema_of(site)
    taken = site.sql("SELECT itemid, clock, ns FROM history_y2018m01 LIMIT 1")[0]
    site.archive.stop()
    try:
        assert "MISSING" in site.run("offline").out
        assert site.rows() == []
        site.sql(
            "INSERT INTO history (itemid, clock, ns, value) VALUES (%s, %s, %s, -7), (1,"
            f" {JANUARY}, 0, 0)",
            taken,
        )
        with pytest.raises(UniqueViolation):
            site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0)")
        assert "MISSING" in site.run("status").out
        assert "MISSING" in site.run("check", code=2).out
        assert "is offline" in site.run("restore", "2018-01", code=1).err
        site.run("online", code=1)
    finally:
        site.archive.start()
    assert "skipped 1 row" in site.run("online").out
    assert site.rows() == sorted([*before, f"(1,{JANUARY},0,0)"])
    assert schema_of(site) == schema
    site.run("verify")
    assert site.leftovers() == []


def test_writes_during_the_merge(site, network, layout):
    before = site.archived(layout, key=True)
    row = site.sql("SELECT * FROM history_y2018m01 LIMIT 1")[0]
    site.run("offline")
    site.sql(f"INSERT INTO history VALUES (%s, %s, %s, %s), (1, {JANUARY}, 0, 0)", row)
    replace_all = (
        f"DELETE FROM history WHERE {IN_JANUARY}; INSERT INTO history VALUES (2, {JANUARY}, 0, 0)"
    )
    network.at(b"archiver_skipped SELECT", do=lambda: site.sql(replace_all))
    site.run("online")
    assert site.rows() == sorted([*before, f"(2,{JANUARY},0,0)"])


@pytest.mark.parametrize("phase", ["catch-up", "commit", "clean-up"])
def test_an_interrupted_merge_doubles_nothing(site, network, phase):
    before = site.archived()
    site.run("offline")
    site.sql(
        f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0); ALTER TABLE history RENAME ns TO nanos"
    )
    network.at(*PHASES[phase], do=network.cut)
    site.run("online", code=1)
    site.run("online")
    assert site.rows() == sorted([*before, f"(1,{JANUARY},0,0)"])
    assert site.leftovers() == []


def test_an_outage_that_began_as_a_move_was_cleaning_up(site, network):
    site.history()
    site.init()
    before = site.rows()
    network.at(*PHASES["clean-up"], do=network.cut)
    site.run("move", "2018-01", code=1)
    for command in ("offline", "run"):
        site.run(command)
    assert site.leftovers() != []
    for command in ("online", "run"):
        site.run(command)
    assert site.rows() == before
    assert site.leftovers() == []
