"""A partition whose tablespace was dropped while it was archived."""


def test_it_comes_back_in_the_tablespace_of_its_parent(site):
    site.history()
    admin, space = site.connect("postgres"), f"{site.database}_old"
    admin.execute("SET allow_in_place_tablespaces = on")
    admin.execute(f"CREATE TABLESPACE {space} LOCATION ''")
    admin.execute(f"""GRANT CREATE ON TABLESPACE {space} TO app;
        ALTER TABLE history_y2018m01 SET TABLESPACE {space};
        CREATE INDEX ON history_y2018m01 (ns) TABLESPACE {space}""")
    site.init()
    before = site.rows()
    site.run("move", "2018-01")
    admin.execute(f"DROP TABLESPACE {space}")
    said = f"the tablespace {space} no longer exists"
    assert said in site.run("offline").err
    site.run("online")
    assert said in site.run("restore", "2018-01").err
    assert site.rows() == before
