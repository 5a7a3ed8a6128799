"""Tablespaces of the primary."""

import secrets

from archiver.sandbox.programs import hand_over
from tests.support.site import drop_database


def add_tablespace(site, folder, suffix=""):
    """A tablespace in a new folder under `folder`. It goes with the site. Returns its name."""
    name, location = site.database + suffix, folder / secrets.token_hex(4)
    location.mkdir()
    site.admin(f"""CREATE TABLESPACE "{name}" LOCATION '{hand_over(location)}'""")

    def drop():
        drop_database(site.primary, site.database)
        with site.primary.connect() as admin:
            admin.execute(f'DROP TABLESPACE IF EXISTS "{name}"')

    site.stack.callback(drop)
    return name


def without_archive(site):
    """Make it a site with no archive, and so no postgres_fdw."""
    site.settings["archives"].clear()
    site.archives.clear()


def init_primary(site, code=0):
    return site.run("init", "--primary-admin", site.primary.dsn(), code=code)


def indexes(site, partition="history_y2018m01"):
    """The name and the tablespace of each."""
    query = "SELECT indexname, tablespace FROM pg_indexes WHERE tablename = %s"
    return dict(site.sql(query, [partition]))
