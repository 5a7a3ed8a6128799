"""A real Django project migrates a table with an archived month, as the table's owner."""

import json
import os
import subprocess
import sys

from tests.support.site import JANUARY, ROOT


def test_migrations_and_the_orm(site):
    site.history(table="meters_rows")
    site.history(table="meters_columnar")
    site.settings["tables"] = {f"meters_{name}": {"layout": name} for name in ("rows", "columnar")}
    site.init()
    site.run("move", "2018-01")
    stored = [site.stored(f"{table}_y2018m01") for table in site.settings["tables"]]
    database = {"NAME": site.database, "USER": "app", "PASSWORD": site.primary.password}
    database |= {"HOST": "127.0.0.1", "PORT": site.primary.port}
    result = subprocess.run(
        [sys.executable, "-m", "tests.support.django_project.exercise", str(JANUARY)],
        env=os.environ | {"TEST_DATABASE": json.dumps(database)},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("read and written") == 2 * 8
    assert "match their parents" in site.run("sync").out
    assert [site.stored(f"{table}_y2018m01") for table in site.settings["tables"]] == stored
    site.run("verify")
