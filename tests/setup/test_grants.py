"""Where an error says to run `init`, doing so helps."""

import secrets

from tests.support.refusals import assert_refused
from tests.support.site import JANUARY

EXTENSION = "CREATE SCHEMA extras; CREATE EXTENSION citext SCHEMA extras"


def test_an_extension_in_a_schema_of_its_own(site, layout):
    site.history()
    site.configure(layout=layout)
    site.init()
    site.sql(f"""{EXTENSION}; CREATE TYPE extras.state AS ENUM ('on');
        ALTER TABLE history ADD note extras.citext DEFAULT 'Ok' CHECK (note OPERATOR(extras.<>) 'no'),
                            ADD state extras.state DEFAULT 'on'""")
    site.on_archive(EXTENSION)
    assert_refused(site, "move", "2018-01", saying="archiver init")
    site.init()
    assert "GRANT" not in site.init("--dry-run").out
    site.run("move", "2018-01")
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 0, 0, 'Late')")
    before = site.rows()
    site.run("restore", "2018-01")
    assert site.rows() == before


def test_a_membership_that_may_not_set_role(site):
    owner = f"owner_{secrets.token_hex(4)}"  # roles outlive the test's database
    site.history(months=["2018-01"])
    site.admin(f"""CREATE ROLE {owner}; GRANT {owner} TO app; GRANT {owner} TO tool WITH SET FALSE;
        GRANT CREATE ON SCHEMA public TO {owner}""")
    site.init()
    site.admin(f"""ALTER TABLE history OWNER TO {owner}; ALTER TABLE history_y2018m01 OWNER TO {owner};
        GRANT {owner} TO app WITH SET FALSE""")
    assert owner in assert_refused(site, "move", "2018-01", saying="SET TRUE").err
    site.init()
    site.run("move", "2018-01")
    assert site.tiers() == {"2018-01": "archived"}
