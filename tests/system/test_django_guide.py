"""Following docs/django.md, with its own model and commands, while the ORM reads and writes."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import psycopg
import pytest

from tests.support.clusters import link_to
from tests.support.site import ROOT, create_database, drop_database

NEWEST = "SELECT max(id) FROM sensors_reading"


def block(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/django.md").read_text(), re.S)[1]


def start_application(site):
    twin = f"{site.database}_twin"
    create_database(site.primary, twin)
    site.stack.callback(drop_database, site.primary, twin)
    server = {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1"}
    server |= {"PORT": site.primary.port, "USER": "app", "PASSWORD": site.primary.password}
    databases = {"default": server | {"NAME": site.database}, "twin": server | {"NAME": twin}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    call = [sys.executable, "-m", "tests.support.django_traffic"]
    application = site.stack.enter_context(subprocess.Popen(call, cwd=ROOT, text=True, **pipes))
    site.stack.callback(application.kill)
    print(json.dumps(databases), file=application.stdin, flush=True)
    assert application.stdout.readline() == "running\n", application.stderr.read()
    return application


def test_from_a_plain_table_to_archived_months_under_traffic(site):
    application = start_application(site)
    site.settings["tables"] = tomllib.loads(block("toml"))["tables"]
    busy = set()
    for _, command, *arguments in map(shlex.split, block("sh").splitlines()):
        before = site.value(NEWEST)
        site.init() if command == "init" else site.run(command, *arguments)
        busy |= {command} if site.value(NEWEST) > before else set()
    assert list(site.tiers().values()).count("archived") >= 2

    print(file=application.stdin, flush=True)
    assert (out := application.stdout.readline()), application.stderr.read()
    assert busy >= {"partition", "run"}
    operations = ("create", "get", "save", "latest", "bulk_create", "cascade", "annotate", "view")
    refused = {"create 23503", "create 23505"}  # no such device, and a duplicate
    assert json.loads(out).keys() == {f"{name} done" for name in operations} | refused
    site.run("verify")
    assert site.leftovers() == []

    link_to(site, port=1)
    with pytest.raises(psycopg.OperationalError):
        site.sql("SELECT count(*) FROM sensors_reading")
    out, err = application.communicate(timeout=120)
    assert (application.returncode, out) == (0, "done\n"), err
