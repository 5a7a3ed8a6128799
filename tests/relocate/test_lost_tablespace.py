"""A partition whose tablespace was dropped while it was archived, or in the trash."""

import pytest

from tests.support.site import day


def in_own_tablespace(site):
    """January and an index of its own. Returns the name of the tablespace."""
    site.history()
    admin, space = site.connect("postgres"), f"{site.database}_old"
    admin.execute("SET allow_in_place_tablespaces = on")
    admin.execute(f"CREATE TABLESPACE {space} LOCATION ''")
    admin.execute(f"""GRANT CREATE ON TABLESPACE {space} TO app;
        ALTER TABLE history_y2018m01 SET TABLESPACE {space};
        CREATE INDEX ON history_y2018m01 (ns) TABLESPACE {space}""")
    site.init()
    return space


def test_it_comes_back_in_the_tablespace_of_its_parent(site):
    space, before = in_own_tablespace(site), site.rows()
    site.run("move", "2018-01")
    site.admin(f"DROP TABLESPACE {space}")
    said = f"the tablespace {space} no longer exists"
    assert said in site.run("offline").err
    site.run("online")
    assert said in site.run("restore", "2018-01").err
    assert site.rows() == before


@pytest.mark.parametrize("archived", [False, True])
def test_it_comes_out_of_the_trash_too(site, archived):
    space, before = in_own_tablespace(site), site.rows()
    if archived:
        site.run("move", "2018-01")
    else:  # the trash keeps the table where it is, but not its indexes
        site.admin("ALTER TABLE history_y2018m01 SET TABLESPACE pg_default")
    site.configure(drop_after="1 day", premake=0)
    site.night(day("2018-02-10"))
    site.admin(f"DROP TABLESPACE {space}")
    assert f"the tablespace {space} no longer exists" in site.run("undrop", "2018-01").err
    assert site.rows() == before
